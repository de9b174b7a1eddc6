package tools

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	read := func(path string) string {
		content, err := os.ReadFile(path)
		assert.NoError(t, err)
		return string(content)
	}
	pages, err := filepath.Glob("../docs/*.md")
	require.NoError(t, err)
	readme := read("../README.md")
	for _, page := range pages {
		assert.True(t, strings.Contains(readme, "(docs/"+filepath.Base(page)+")"), "the README does not list %s", page)
	}
	for _, declared := range catalog(false) {
		assert.True(t, strings.Contains(readme, "`"+declared.name+"`"), "the README does not list %s", declared.name)
	}
	link := regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]+))?\)`)
	punctuation := regexp.MustCompile(`[^\w\n#-]`)
	for _, page := range append(pages, "../README.md") {
		for _, match := range link.FindAllStringSubmatch(read(page), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); assert.NoError(t, err, page) && match[2] != "" {
				headings := punctuation.ReplaceAllString(
					strings.ReplaceAll(strings.ToLower(read(target)), " ", "-"),
					"",
				)
				assert.True(t, strings.Contains(headings, "#-"+match[2]+"\n"), "%s: %s", page, match[0])
			}
		}
	}
}
