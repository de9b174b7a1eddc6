package tools

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"gpudiag/analysis"
	"gpudiag/internal/install"
	"gpudiag/internal/skillset"
)

// defaultClients get the skills if none is named. Cursor and VS Code read their folders too.
var defaultClients = []string{"claude", "codex"}

// installCommand is for people only: an agent has no business changing its own set-up, so it is no MCP tool.
func installCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "install",
		Short: "Install the skills, and print the MCP configuration",
		Args:  cobra.NoArgs,
		Long: wrap("Copy gpudiag's four skills to where coding agents look for them, " +
			"and print how to add the server to Claude Code, Codex, Cursor and VS Code. " +
			"It can be repeated, never overwrites a file that you changed, and edits no client's configuration."),
		Example: "  gpudiag install\n  gpudiag install --scope project --client cursor",
	}
	scope := command.Flags().String("scope", "user", "user installs below your home folder, "+
		"and project below the current one.")
	named := command.Flags().StringSlice("client", nil, "Only for claude, codex, cursor or vscode, "+
		"in that client's own folder. Repeat the flag for several.")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if readOnly, _ := command.Flags().GetBool(readOnlyFlag); readOnly {
			return analysis.Errorf(analysis.InvalidArgument,
				"install writes files, which --read-only rules out. Leave the flag out to use it.")
		}
		var report strings.Builder
		err := installFor(&report, *scope, *named)
		_, writeErr := io.WriteString(command.OutOrStdout(), report.String())
		if err == nil && writeErr != nil {
			return analysis.Errorf(analysis.Cancelled,
				"the configuration could not be printed: %v. Check where standard output goes.", writeErr)
		}
		return err
	}
	return command
}

func installFor(report *strings.Builder, scope string, named []string) error {
	for _, name := range named {
		if !slices.ContainsFunc(install.Clients, func(client install.Client) bool { return client.Name == name }) {
			return analysis.Errorf(analysis.InvalidArgument, "client is %q. Use claude, codex, cursor or vscode.", name)
		}
	}
	base, err := baseFolder(scope)
	if err != nil {
		return err
	}
	inProject := scope == "project"
	var configurations []string
	program, isTemporary := ownPath()
	for _, client := range install.Clients {
		if len(named) > 0 && !slices.Contains(named, client.Name) {
			continue
		}
		configuration := client.Configuration(program, inProject)
		configurations = append(configurations, fmt.Sprintf("\nFor %s, %s\n", client.Title, configuration))
		if len(named) == 0 && !slices.Contains(defaultClients, client.Name) {
			continue
		}
		folder := filepath.Join(base, filepath.FromSlash(client.SkillsFolder(inProject)))
		if err := installSkills(report, folder); err != nil {
			return err
		}
	}
	if isTemporary {
		report.WriteString("\nThis copy of gpudiag is a temporary one, from go run. " +
			"Put one on PATH first: go install ./cmd/gpudiag\n")
	}
	report.WriteString(strings.Join(configurations, ""))
	return nil
}

// baseFolder is the one below which a scope's skills go.
func baseFolder(scope string) (folder string, err error) {
	switch scope {
	case "user":
		folder, err = os.UserHomeDir()
	case "project":
		folder, err = os.Getwd()
	default:
		return "", analysis.Errorf(analysis.InvalidArgument, "scope is %q. Use user or project.", scope)
	}
	if err != nil {
		return "", analysis.Errorf(analysis.NotFound,
			"the %s's folder is not known: %v. Use the other scope.", scope, err)
	}
	return folder, nil
}

func installSkills(report *strings.Builder, folder string) error {
	skills, err := skillset.All()
	if err != nil {
		return analysis.Coded(err)
	}
	var pages []skillset.Page
	for _, skill := range skills {
		pages = append(pages, skill.Pages...)
	}
	outcome, err := install.Skills(folder, pages)
	if err != nil {
		code := analysis.InvalidArgument
		if errors.Is(err, fs.ErrPermission) {
			code = analysis.PermissionDenied
		}
		return analysis.Errorf(code,
			"the skills could not be installed in %s: %v. Fix that and run install again, or use the other scope.",
			folder, err)
	}
	fmt.Fprintf(report, "%d skills in %s: %d files written, %d already current",
		len(skills), folder, outcome.Written, outcome.Current)
	if outcome.Removed > 0 {
		fmt.Fprintf(report, ", %d outdated removed", outcome.Removed)
	}
	report.WriteString(".\n")
	for _, path := range outcome.Kept {
		fmt.Fprintf(report, "  Kept your version of %s. Delete it and install again to get gpudiag's.\n", path)
	}
	return nil
}

// ownPath is absolute, since a client may start the server with a short PATH.
// It prefers the entry on PATH, which may be a link that outlives upgrades.
func ownPath() (path string, isTemporary bool) {
	path, err := os.Executable()
	isTemporary = strings.Contains(filepath.ToSlash(path), "/go-build")
	if err != nil || isTemporary {
		return "gpudiag", isTemporary
	}
	if listed, err := exec.LookPath("gpudiag"); err == nil && filepath.IsAbs(listed) && isSameFile(path, listed) {
		return listed, false
	}
	return path, false
}

func isSameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
