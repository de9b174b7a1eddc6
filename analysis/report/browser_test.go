package report

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis/mismatch"
	"gpudiag/analysis/trt"
	"gpudiag/internal/tensorfixture"
	"gpudiag/internal/trtfixture"
)

const (
	layerNames  = "tbody td.name"
	layerFilter = "input[type=search]"
	selectedRow = `.node[aria-selected="true"] code`
	scriptLayer = "<script>"
)

// largeEngine has 1,300 layers. As text, 9 ms would sort after 10 ms, and 900 µs after both.
func largeEngine(t *testing.T) Request {
	engine := trtfixture.New("image", trtfixture.FP16, 1, 64, 8, 8)
	special := map[int]struct {
		name string
		ms   float64
	}{300: {scriptLayer, 10}, 1000: {hostile, 9}, 650: {"Pool", 0.9}, 20: {"fastest", 0.001}}
	for id := range 1300 {
		if layer, isSpecial := special[id]; isSpecial {
			engine.Add(layer.name, "CaskPooling", layer.ms, trtfixture.FP16).From(layer.name)
		} else {
			engine.Conv(fmt.Sprint("conv", id), 0.01, trtfixture.FP16, 64)
		}
	}
	layers, profile := engine.Save(t)
	return Request{TRT: &trt.Source{Layers: layers, Profile: profile}, Notes: hostile}
}

// dumpsWithAGap has a tensor whose error has no figure.
func dumpsWithAGap(t *testing.T) Request {
	vector := tensorfixture.Vector
	return Request{Mismatch: &mismatch.Request{
		Reference: tensorfixture.SaveNpz(t, vector("small", 1, 2), vector("reshaped", 1, 2), vector("large", 1, 2)),
		Candidate: tensorfixture.SaveNpz(t, vector("small", 1, 2.01), vector("reshaped", 1, 2, 3), vector("large", 1, 5)), Atol: new(0.1),
	}}
}

func TestInABrowser(t *testing.T) {
	b := newTab(t)
	engine := write(t, largeEngine(t))
	whole := write(t, everySubject())
	check := func(name, path string, test func(t *testing.T)) {
		t.Run(name, func(t *testing.T) {
			b.t = t
			b.open(path, "light", 1200)
			test(t)
			assert.Empty(t, b.complaints)
			assert.Len(t, b.requests, 1, "the page alone")
		})
	}
	sortBy := func(column int) []string {
		b.click(fmt.Sprintf("th:nth-child(%d) button", column))
		return b.texts(layerNames)
	}

	check("names and notes are text", engine.HTML, func(t *testing.T) {
		assert.Equal(t, []string{scriptLayer, hostile}, b.texts(layerNames)[:2])
		assert.Equal(t, []string{scriptLayer}, b.texts(selectedRow))
		assert.Equal(t, []string{scriptLayer}, b.texts(".inspector code"))
		b.click(".inspector .controls button + button")
		assert.Equal(t, []string{hostile}, b.texts(".inspector code"))
		assert.Contains(t, b.texts(".notes")[0], "<script>alert(1)</script><img src=x onerror=alert(1)>")
		assert.Equal(t, 1, evaluate[int](b, `document.querySelectorAll('script, img, a:not([href^="#"])').length`))
	})
	check("sorting", engine.HTML, func(t *testing.T) {
		assert.Equal(t, []string{"conv1299", "conv1298"}, sortBy(1)[:2])
		assert.Equal(t, []string{scriptLayer, hostile, "Pool"}, sortBy(3)[:3])
		assert.Equal(t, "fastest", sortBy(3)[0])
		assert.Equal(t, []string{"Time"}, b.texts(`th[aria-sort="ascending"]`))
		assert.Equal(t, []string{"conv8", "conv9", "conv10"}, sortBy(2)[10:13])
	})
	check("filtering", engine.HTML, func(t *testing.T) {
		b.fill(layerFilter, "<SCRIPT>")
		assert.Equal(t, []string{scriptLayer, hostile}, b.texts(layerNames))
		b.fill(layerFilter, "caskpooling µs")
		assert.Equal(t, []string{"Pool", "fastest"}, b.texts(layerNames))
		assert.Equal(t, []string{"2 of 1,300 rows"}, b.texts(layerFilter+" + output"))
		assert.Equal(t, []string{"fastest", "Pool"}, sortBy(2))
		b.fill(layerFilter, " ")
		assert.Equal(t, []string{"1,300 of 1,300 rows"}, b.texts(layerFilter+" + output"))
		for range 1300 / 100 {
			evaluate[int](b, `new Promise((done) => { document.querySelector(".long").scrollTop = 1e6; requestAnimationFrame(done) }).then(() => 0)`)
		}
		assert.Len(t, b.texts(layerNames), 1300, "scrolling brings every row")
	})
	check("the graph", engine.HTML, func(t *testing.T) {
		shows := func(name string) {
			assert.Equal(t, []string{name}, b.texts(selectedRow))
			assert.True(t, evaluate[bool](b, `((row, box) => row.top >= box.top && row.bottom <= box.bottom)(...[%q, ".rows"].map((s) => document.querySelector(s).getBoundingClientRect()))`, "[aria-selected]"))
		}
		shows(scriptLayer)
		b.click(".inspector dd button")
		shows("conv299")
		b.clickAt(".plot > svg", 1001.0/1300)
		shows(hostile)
		b.click(`td a[href="#layer-650"]`)
		shows("Pool")
		b.click("#layer-652")
		b.do("Input.dispatchKeyEvent", `{"type":"keyDown","key":"ArrowDown"}`)
		shows("conv653")
		assert.Equal(t, []string{"conv652", "conv654"}, b.texts(".neighbour code"))
	})
	check("a missing value sorts last", write(t, dumpsWithAGap(t)).HTML, func(t *testing.T) {
		assert.Equal(t, []string{"large", "small", "reshaped"}, sortBy(4))
		assert.Equal(t, []string{"small", "large", "reshaped"}, sortBy(4))
	})
	check("light, dark and narrow", whole.HTML, func(t *testing.T) {
		var backgrounds []string
		for _, scheme := range []string{"light", "dark"} {
			b.open(whole.HTML, scheme, 360)
			backgrounds = append(backgrounds, evaluate[string](b, `getComputedStyle(document.body).backgroundColor`))
			assert.Equal(t, 360, evaluate[int](b, `document.documentElement.scrollWidth`), "nothing sticks out")
		}
		assert.NotEqual(t, backgrounds[0], backgrounds[1])
	})
	b.t = t
	if *update {
		saveScreenshot(t, b)
	}
}

// saveScreenshot keeps the verdict and the graph, and takes out what lies between them.
func saveScreenshot(t *testing.T, b *tab) {
	b.open(write(t, Request{TRT: everySubject().TRT}).HTML, "light", 1000)
	evaluate[struct{}](b, `document.querySelectorAll(%q).forEach((e) => e.remove())`, "h2, section:not(.verdict), .half, figure.card:last-child, footer, nav")
	height := evaluate[int](b, `(document.querySelector(".verdict").style.marginBlock = "16px 12px", document.body.offsetHeight)`)
	shot := call[struct{ Data []byte }](b, "Page.captureScreenshot", `{"captureBeyondViewport":true,"clip":{"x":0,"y":0,"width":1000,"height":%d,"scale":1}}`, height)
	require.NoError(t, os.WriteFile("../../docs/report.png", shot.Data, 0o644))
}
