package report

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

// chromium drives one tab of a headless browser by the DevTools protocol, over two pipes,
// so that the tests need no other program.
type chromium struct {
	t        *testing.T
	commands *os.File
	replies  *bufio.Reader
	session  string
	lastID   int
	loaded   bool
	// requests lists every address that the page asked for.
	requests []string
	// errors lists each exception, and each thing that the browser refused to do.
	errors []string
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

func chromiumFlags(profile string) []string {
	flags := []string{
		"--headless",
		"--remote-debugging-pipe",
		"--user-data-dir=" + profile,
		"--disable-gpu",
		"--disable-quic",
		"--no-first-run",
		"--disable-background-networking",
		"--disable-component-update",
		"--disable-sync",
		"--disable-dev-shm-usage",
		"--hide-scrollbars",
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox") // it does not start as root otherwise
	}
	return flags
}

func startChromium(t *testing.T) *chromium {
	path := findChromium(t)
	theirCommands, commands, err := os.Pipe()
	require.NoError(t, err)
	replies, theirReplies, err := os.Pipe()
	require.NoError(t, err)
	//nolint:usetesting // its child processes may still be writing at the end, which would fail t.TempDir's clean-up
	profile, err := os.MkdirTemp("", "gpudiag-chromium")
	require.NoError(t, err)

	process := exec.CommandContext(t.Context(), path, chromiumFlags(profile)...)
	process.ExtraFiles = []*os.File{theirCommands, theirReplies}
	process.Cancel = commands.Close // it ends with its pipe
	require.NoError(t, process.Start())
	require.NoError(t, theirCommands.Close())
	require.NoError(t, theirReplies.Close())
	t.Cleanup(func() {
		_ = process.Wait()
		_ = replies.Close()
		_ = os.RemoveAll(profile)
	})

	c := &chromium{t: t, commands: commands, replies: bufio.NewReader(replies)}
	target := call[struct{ TargetID string }](c, "Target.createTarget", `{"url":"about:blank"}`)
	attachment := fmt.Sprintf(`{"targetId":%q,"flatten":true}`, target.TargetID)
	c.session = call[struct{ SessionID string }](c, "Target.attachToTarget", attachment).SessionID
	for _, domain := range []string{"Page", "Runtime", "Network", "Log"} {
		c.send(domain+".enable", `{}`)
	}
	return c
}

type message struct {
	ID                    int
	Method                string
	Result, Error, Params json.RawMessage
}

func (c *chromium) receive() message {
	frame, err := c.replies.ReadBytes(0)
	require.NoError(c.t, err, "Chromium ended")
	var m message
	require.NoError(c.t, json.Unmarshal(frame[:len(frame)-1], &m))
	switch m.Method {
	case "Page.loadEventFired":
		c.loaded = true
	case "Network.requestWillBeSent":
		var event struct{ Request struct{ URL string } }
		require.NoError(c.t, json.Unmarshal(m.Params, &event))
		c.requests = append(c.requests, event.Request.URL)
	case "Runtime.exceptionThrown", "Log.entryAdded":
		c.errors = append(c.errors, string(m.Params))
	case "Page.javascriptDialogOpening":
		require.FailNow(c.t, "a script from the input ran")
	}
	return m
}

// call takes its parameters as JSON, and waits for the reply.
func call[Result any](c *chromium, method, parameters string) Result {
	c.lastID++
	const frame = `{"id":%d,"sessionId":%q,"method":%q,"params":%s}` + "\x00"
	_, err := fmt.Fprintf(c.commands, frame, c.lastID, c.session, method, parameters)
	require.NoError(c.t, err)
	reply := c.receive()
	for reply.ID != c.lastID {
		reply = c.receive()
	}
	require.Empty(c.t, string(reply.Error), method)
	var result Result
	require.NoError(c.t, json.Unmarshal(reply.Result, &result))
	return result
}

func (c *chromium) send(method, parameters string) {
	call[struct{}](c, method, parameters)
}

func (c *chromium) open(path, colourScheme string, width int) {
	c.send("Emulation.setDeviceMetricsOverride",
		fmt.Sprintf(`{"width":%d,"height":800,"deviceScaleFactor":1,"mobile":false}`, width))
	c.send("Emulation.setEmulatedMedia",
		fmt.Sprintf(`{"features":[{"name":"prefers-color-scheme","value":%q}]}`, colourScheme))
	c.loaded = false
	c.requests = nil
	address := url.URL{Scheme: "file", Path: path}
	c.send("Page.navigate", fmt.Sprintf(`{"url":%q}`, address.String()))
	for !c.loaded {
		c.receive()
	}
}

// evaluate returns the value of a script's last statement, and waits for it if it is a promise.
func evaluate[Value any](c *chromium, script string) Value {
	type evaluation struct {
		Result           struct{ Value Value }
		ExceptionDetails json.RawMessage
	}
	parameters := fmt.Sprintf(`{"expression":%q,"returnByValue":true,"awaitPromise":true}`, script)
	reply := call[evaluation](c, "Runtime.evaluate", parameters)
	require.Empty(c.t, string(reply.ExceptionDetails), script)
	return reply.Result.Value
}

// run takes statements, which may use await.
func (c *chromium) run(statements string) {
	evaluate[struct{}](c, "(async () => {"+statements+"})()")
}

// texts gives the text of each match that a reader can see.
func (c *chromium) texts(selector string) []string {
	const script = `[...document.querySelectorAll(%q)]
		.filter((element) => element.checkVisibility())
		.map((element) => element.textContent)`
	return evaluate[[]string](c, fmt.Sprintf(script, selector))
}

// clickAt presses the mouse at a fraction of an element's width, once that has scrolled into view and been drawn.
func (c *chromium) clickAt(selector string, fraction float64) {
	const script = `(async () => {
		const element = document.querySelector(%q);
		for (let frame = 0; frame < 3; frame++) {
			element.scrollIntoView({block: "center"});
			await new Promise(requestAnimationFrame);
		}
		const box = element.getBoundingClientRect();
		return {x: box.left + %g * box.width, y: box.top + box.height / 2};
	})()`
	at := evaluate[point](c, fmt.Sprintf(script, selector, fraction))
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		c.send("Input.dispatchMouseEvent",
			fmt.Sprintf(`{"type":%q,"x":%g,"y":%g,"button":"left","clickCount":1}`, kind, at.X, at.Y))
	}
}

func (c *chromium) click(selector string) {
	c.clickAt(selector, 0.5)
}

// fill types over what a field holds.
func (c *chromium) fill(selector, text string) {
	c.click(selector)
	c.run(`document.activeElement.select()`)
	c.send("Input.insertText", fmt.Sprintf(`{"text":%q}`, text))
}
