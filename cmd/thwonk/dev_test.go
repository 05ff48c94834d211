package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"
)

// desk is an author's folder outside the checkout, with no network and no modules.
type desk struct {
	*testing.T
	dir string
	env []string
}

func newDesk(t *testing.T) *desk {
	if runtime.GOOS == "windows" {
		t.Skip("the commands are for a Unix shell")
	}
	t.Parallel()
	env := append(os.Environ(), "GOPROXY=off", "GOMODCACHE="+t.TempDir(), "GOFLAGS=", "GOWORK=off", "THWONK=", storeVariable+"=")
	return &desk{t, t.TempDir(), env}
}

func (d *desk) command(line string) *exec.Cmd {
	cmd := exec.Command("sh", "-c", line)
	cmd.Dir, cmd.Env = d.dir, d.env
	return cmd
}

func (d *desk) run(line string) string {
	d.Helper()
	if folder, ok := strings.CutPrefix(line, "cd "); ok {
		d.dir = filepath.Join(d.dir, folder)
		return ""
	}
	output, err := d.command(line).CombinedOutput()
	if err != nil {
		d.Fatalf("%s: %v\n%s", line, err, output)
	}
	return string(output)
}

func (d *desk) edit(file, old, with string) {
	d.Helper()
	path := filepath.Join(d.dir, file)
	text, err := os.ReadFile(path)
	if err != nil || !strings.Contains(string(text), old) {
		d.Fatalf("%s lacks %q: %v", file, old, err)
	}
	if err := os.WriteFile(path, []byte(strings.Replace(string(text), old, with, 1)), 0o644); err != nil {
		d.Fatal(err)
	}
}

// console is a command that keeps running.
type console struct {
	*testing.T
	cmd   *exec.Cmd
	in    io.Writer
	lines chan string
}

func (d *desk) open(line string) *console {
	cmd := d.command("exec " + line + " 2>&1")
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		d.Fatal(err)
	}
	d.Cleanup(func() { _, _ = cmd.Process.Signal(os.Interrupt), cmd.Wait() })
	c := &console{d.T, cmd, in, make(chan string, 1000)}
	go func() {
		defer close(c.lines)
		for lines := bufio.NewScanner(out); lines.Scan(); {
			c.lines <- lines.Text()
		}
	}()
	return c
}

func (d *desk) dev() *console {
	d.edit(settingsFile, "data =", "listen = ':0'\nadmin = ':0'\ndata =")
	return d.open("thwonk dev")
}

// expect reads up to a line that matches, and returns what the pattern's last group took.
func (c *console) expect(pattern string) string {
	c.Helper()
	var seen []string
	for timeout := time.After(3 * time.Minute); ; {
		select {
		case line, open := <-c.lines:
			if match := regexp.MustCompile(pattern).FindStringSubmatch(line); match != nil {
				return match[len(match)-1]
			} else if seen = append(seen, line); open {
				continue
			}
		case <-timeout:
		}
		c.Fatalf("no line matches %q:\n%s", pattern, strings.Join(seen, "\n"))
	}
}

func (c *console) enter(line string) {
	if _, err := io.WriteString(c.in, line+"\n"); err != nil {
		c.Fatal(err)
	}
}

// TestTutorial runs each sh block, applies each diff, and looks for each text
// block in the output before it.
func TestTutorial(t *testing.T) {
	d := newDesk(t)
	text, err := os.ReadFile(filepath.Join("..", "..", "docs", "tutorial.md"))
	if err != nil {
		t.Fatal(err)
	}
	var dev *console
	var output string
	for _, block := range regexp.MustCompile("(?s)```(\\w+) ?(\\S*)\n(.*?)\n```").FindAllStringSubmatch(string(text), -1) {
		kind, file, lines := block[1], block[2], strings.Split(block[3], "\n")
		switch {
		case block[3] == "thwonk dev":
			dev = d.dev()
			dev.expect("live in")
		case kind == "sh":
			output = ""
			for _, line := range lines {
				output += d.run(line)
			}
		case kind == "diff":
			var old, with string
			for _, line := range lines {
				if with += line[1:] + "\n"; line[0] != '+' {
					old += line[1:] + "\n"
				}
			}
			if d.edit(file, old, with); !strings.HasSuffix(file, "_test.go") {
				dev.expect("live in")
			}
		default:
			for _, line := range lines {
				if !strings.Contains(output, line) {
					t.Fatalf("the output lacks %s:\n%s", line, output)
				}
			}
		}
	}
	if dev == nil {
		t.Fatal("the tutorial never ran thwonk dev")
	}
}

func TestDevKeepsAClientThroughMistakes(t *testing.T) {
	d := newDesk(t)
	d.run("thwonk new game")
	d.run("cd game")
	dev := d.dev()
	dev.expect("live in")
	const add = `{"type":"game.Add","data":{"n":2}}`
	ann := d.open("thwonk connect --account ann")
	ann.enter(add)
	ann.expect(`"total":2`)

	d.edit("main.go", "counter := ", "countr := ")
	dev.expect(`main.go:\d+:\d+: undefined: counter`)
	ann.enter(add)
	ann.expect(`"total":4`)

	d.edit("main.go", "countr := ", "_ = 1 / (m.N - 7)\ncounter := ")
	dev.expect("live in")
	ann.enter(strings.Replace(add, "2", "7", 1))
	dev.expect("panic: .*divide by zero")
	dev.expect(`^\s+main.go:19 main.add`)

	d.run("echo 'speed = 1' > game.toml")
	dev.expect("game.toml: the plugin takes no settings")
	dev.expect("not live")
	d.run("rm game.toml")
	dev.expect("live in")

	// First the lock refuses the change and then, without the lock, the server does.
	d.edit("schema.xml", `name="n" type="int32"`, `name="n" type="int8"`)
	dev.expect("schema.xml:3: game.Add.n")
	dev.expect("type reset")
	d.run("rm schema.lock; echo >> schema.xml")
	dev.expect("not live")
	dev.expect("type reset")
	ann.enter(add)
	ann.expect(`"total":6`)
	dev.enter("reset")
	dev.expect("live in")
	if got := d.run("echo '" + add + "' | thwonk connect --account ann --linger 0"); !strings.Contains(got, `"total":2`) {
		t.Errorf("after a reset: %s", got)
	}
}
