package report

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

// A tab drives headless Chromium by the DevTools protocol, over two pipes, so that the tests need no other program.
type tab struct {
	t        *testing.T
	commands *os.File
	replies  *bufio.Reader
	session  string
	lastID   int
	loaded   bool
	// requests lists every address that the page asked for, and complaints each exception, dialog and refusal.
	requests, complaints []string
}

func findChromium(t *testing.T) string {
	for _, name := range []string{os.Getenv("GPUDIAG_CHROMIUM"), "chromium", "chromium-browser", "google-chrome"} {
		// Go cannot pass further pipes to a program on Windows.
		if path, err := exec.LookPath(name); err == nil && runtime.GOOS != "windows" {
			return path
		}
	}
	if os.Getenv("GPUDIAG_REQUIRE_BROWSER") != "" {
		t.Fatal("Chromium is required, and is neither on PATH nor in GPUDIAG_CHROMIUM")
	}
	t.Skip("needs Chromium on PATH or in GPUDIAG_CHROMIUM")
	return ""
}

func newTab(t *testing.T) *tab {
	path := findChromium(t)
	theirCommands, commands, err := os.Pipe()
	require.NoError(t, err)
	replies, theirReplies, err := os.Pipe()
	require.NoError(t, err)
	profile, err := os.MkdirTemp("", "gpudiag-chromium") //nolint:usetesting // its helpers may still be writing when it ends, which would fail t.TempDir's clean-up
	require.NoError(t, err)
	browser := exec.CommandContext(t.Context(), path, "--headless", "--remote-debugging-pipe", "--user-data-dir="+profile, "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--hide-scrollbars")
	if os.Geteuid() == 0 {
		browser.Args = append(browser.Args, "--no-sandbox") // it does not start as root otherwise
	}
	browser.ExtraFiles = []*os.File{theirCommands, theirReplies}
	browser.Cancel = commands.Close // it ends with its pipe
	require.NoError(t, errors.Join(browser.Start(), theirCommands.Close(), theirReplies.Close()))
	t.Cleanup(func() { _, _, _ = browser.Wait(), replies.Close(), os.RemoveAll(profile) })

	b := &tab{t: t, commands: commands, replies: bufio.NewReader(replies)}
	target := call[struct{ TargetID string }](b, "Target.createTarget", `{"url":"about:blank"}`).TargetID
	b.session = call[struct{ SessionID string }](b, "Target.attachToTarget", `{"targetId":%q,"flatten":true}`, target).SessionID
	for _, domain := range []string{"Page", "Runtime", "Network", "Log"} {
		b.do(domain+".enable", `{}`)
	}
	return b
}

type message struct {
	ID                    int
	Method                string
	Result, Error, Params json.RawMessage
}

func (b *tab) receive() (m message) {
	frame, err := b.replies.ReadBytes(0)
	require.NoError(b.t, err, "Chromium ended")
	require.NoError(b.t, json.Unmarshal(frame[:len(frame)-1], &m))
	switch m.Method {
	case "Page.loadEventFired":
		b.loaded = true
	case "Network.requestWillBeSent":
		var event struct{ Request struct{ URL string } }
		require.NoError(b.t, json.Unmarshal(m.Params, &event))
		b.requests = append(b.requests, event.Request.URL)
	case "Runtime.exceptionThrown", "Log.entryAdded":
		b.complaints = append(b.complaints, string(m.Params))
	case "Page.javascriptDialogOpening":
		require.FailNow(b.t, "a script from the input ran")
	}
	return m
}

func call[Result any](b *tab, method, parameters string, values ...any) (result Result) {
	b.lastID++
	_, err := fmt.Fprintf(b.commands, `{"id":%d,"sessionId":%q,"method":%q,"params":%s}`+"\x00", b.lastID, b.session, method, fmt.Sprintf(parameters, values...))
	require.NoError(b.t, err)
	reply := b.receive()
	for reply.ID != b.lastID {
		reply = b.receive()
	}
	require.Empty(b.t, string(reply.Error), method)
	require.NoError(b.t, json.Unmarshal(reply.Result, &result))
	return result
}

func (b *tab) do(method, parameters string, values ...any) {
	call[struct{}](b, method, parameters, values...)
}

func (b *tab) open(path, scheme string, width int) {
	b.do("Emulation.setDeviceMetricsOverride", `{"width":%d,"height":800,"deviceScaleFactor":1,"mobile":false}`, width)
	b.do("Emulation.setEmulatedMedia", `{"features":[{"name":"prefers-color-scheme","value":%q}]}`, scheme)
	b.loaded = false
	b.requests = nil
	b.do("Page.navigate", `{"url":%q}`, (&url.URL{Scheme: "file", Path: path}).String())
	for !b.loaded {
		b.receive()
	}
}

func evaluate[Value any](b *tab, expression string, values ...any) Value {
	reply := call[struct {
		Result           struct{ Value Value }
		ExceptionDetails json.RawMessage
	}](b, "Runtime.evaluate", `{"expression":%q,"returnByValue":true,"awaitPromise":true}`, fmt.Sprintf(expression, values...))
	require.Empty(b.t, string(reply.ExceptionDetails), expression)
	return reply.Result.Value
}

// texts gives the text of each match that a reader can see.
func (b *tab) texts(selector string) []string {
	return evaluate[[]string](b, `[...document.querySelectorAll(%q)].filter((e) => e.checkVisibility()).map((e) => e.textContent)`, selector)
}

// clickAt presses the mouse at a fraction of an element's width, once that has scrolled into view and been drawn.
func (b *tab) clickAt(selector string, fraction float64) {
	at := evaluate[point](b, `(async (element) => {
		for (let frame = 0; frame < 3; frame++) { element.scrollIntoView({block: "center"}); await new Promise(requestAnimationFrame); }
		const box = element.getBoundingClientRect();
		return {x: box.left + %g * box.width, y: box.top + box.height / 2};
	})(document.querySelector(%q))`, fraction, selector)
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		b.do("Input.dispatchMouseEvent", `{"type":%q,"x":%g,"y":%g,"button":"left","clickCount":1}`, kind, at.X, at.Y)
	}
}

func (b *tab) click(selector string) { b.clickAt(selector, 0.5) }

// fill types over what a field holds.
func (b *tab) fill(selector, text string) {
	b.click(selector)
	evaluate[struct{}](b, `document.activeElement.select()`)
	b.do("Input.insertText", `{"text":%q}`, text)
}
