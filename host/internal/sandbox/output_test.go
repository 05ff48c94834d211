package sandbox

import (
	"log/slog"
	"strings"
	"testing"
	"time"
)

// watchLog gives the lab's next instance a new log, as Compile would.
func watchLog(t *testing.T, bytesPerSecond int) (*guest, *strings.Builder) {
	var text strings.Builder
	options := &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}}
	m := lab(t, patient).module
	usual := m.log
	t.Cleanup(func() { m.log = usual })
	m.log = newPluginLog(slog.New(slog.NewTextHandler(&text, options)), bytesPerSecond)
	g := start(t, m)
	m.log.setName("lab")
	return g, &text
}

func TestOutputIsLoggedByLineAsText(t *testing.T) {
	g, text := watchLog(t, 1<<20)
	g.run("print", "one\r\ntw")
	g.run("complain", "\x1b[2J\xff\u202eé\n")
	g.run("print", "o\n"+strings.Repeat("x", 100_000)+"\nunfinished")
	g.Close()
	const info = `level=INFO msg="plugin output" plugin=lab text=`
	equal(t, text.String(), strings.Join([]string{
		info + `"lab is starting"`,
		info + "one",
		`level=WARN msg="plugin output" plugin=lab text=\x1b[2J\xff\u202eé`,
		info + "two",
		info + strings.Repeat("x", maxLineBytes) + "…",
		info + "unfinished\n",
	}, "\n"))
}

func TestOutputIsLimitedAcrossInstances(t *testing.T) {
	g, text := watchLog(t, 1000)
	log := g.module.log
	log.second += time.Hour // so that a slow test does not renew the quota
	start(t, g.module).run("print", strings.Repeat("flood\n", 500))
	g.run("print", strings.Repeat("flood\n", 500))
	equal(t, strings.Count(text.String(), "flood"), 13)

	log.second -= 2 * time.Hour
	g.run("print", "calm\n")
	if !strings.Contains(text.String(), "lines=987") || !strings.HasSuffix(text.String(), "text=calm\n") {
		t.Errorf("the log is:\n%s", text)
	}
}

func TestPanicIsExplainedAfterAFlood(t *testing.T) {
	o := output{log: newPluginLog(slog.New(slog.DiscardHandler), 1)}
	o.write(stderr, []byte(strings.Repeat("noise\n", 10_000)+"panic: first\npanic: second\n"))
	equal(t, string(o.lastWords), "panic: first\npanic: second\n")
}
