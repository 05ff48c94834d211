package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/testdata/plugins/raw/workload"
)

func TestMessageAndEnvelopeArrive(t *testing.T) {
	g := lab(t, patient)
	g.next.Offer, g.next.Envelope = []byte("offer|"), []byte("|envelope")
	for _, size := range []int{0, 1, minInboxBytes, 1 << 20, 5} {
		message := strings.Repeat("m", size)
		if g.run("echo", message) != "offer|"+message+"|envelope" {
			t.Errorf("a message of %d bytes came back changed", size)
		}
	}
}

func TestExchange(t *testing.T) {
	g := lab(t, patient)
	exchanges := 0
	g.next.Host = hostFunc(func(request []byte) ([]byte, bool) {
		exchanges++
		return []byte(strings.ToUpper(string(request))), string(request) != "fail"
	})
	equal(t, g.run("exchange", "short"), "SHORT")
	equal(t, g.run("exchange", strings.Repeat("long", 100)), strings.Repeat("LONG", 100))
	equal(t, g.run("exchange", "fail"), "failed")
	equal(t, g.run("exchange", "again"), "AGAIN")
	equal(t, exchanges, 4)
}

func TestShortCallIsNotTimedAndAllocatesNothing(t *testing.T) {
	g := lab(t, Limits{})
	g.run("exchange", "warm")
	call := g.aim("exchange", "question")
	equal(t, testing.AllocsPerRun(10_000, func() {
		if _, err := g.Handle(call); err != nil {
			t.Fatal(err)
		}
	}), 0)
	equal(t, call.Spent, 0)
}

func TestGoGuestComputesWhatNativeCodeDoes(t *testing.T) {
	g := lab(t, patient)
	for seed := range 100 {
		equal(t, g.run("workload", strconv.Itoa(seed)), string(workload.Run(seed)))
	}
	equal(t, g.run("recurse", "20000"), "20000")
}

func TestFaultsAreExplained(t *testing.T) {
	for _, c := range []struct {
		listener, message string
		limits            Limits
		wants             []string
	}{
		{"panic", "the \x1b[2Jsky fell", Limits{}, []string{"plugin lab crashed", `panic: the \x1b[2Jsky fell`, "listeners.go:"}},
		{"panic", strings.Repeat("long\n", 100_000), patient, []string{"panic: long"}},
		{"exit", "3", Limits{}, []string{"exited with code 3"}},
		{"exit", "0", Limits{}, []string{"exited with code 0"}},
		{"deadlock", "", Limits{}, []string{"all goroutines are asleep"}},
		{"spin", "", Limits{}, []string{"deadline of 50ms", "in main.spin"}},
		{"sleep", "3600000", Limits{}, []string{"slept past its deadline of 50ms"}},
		{"recurse", "-1", patient, []string{"stack overflow", "in main.recurse"}},
		{"keep", "100", patient, []string{"out of memory: the limit is 64 MiB", "listeners.go:"}},
	} {
		t.Run(c.listener, func(t *testing.T) {
			g := lab(t, c.limits)
			text := g.fail(c.listener, c.message, c.wants...)
			if strings.Contains(text, "unreachable") || len(text) > 2*maxLastWordsBytes {
				t.Errorf("unhelpful error: %s", text)
			}
			g.fail("nothing", "", errUnusable.Error())
		})
	}
}

func TestRecoveredPanicSparesTheInstance(t *testing.T) {
	g := lab(t, patient)
	for range 1000 {
		if got := g.run("recover", ""); !strings.Contains(got, "slice bounds out of range") {
			t.Fatal(got)
		}
	}
}

func TestMemoryStaysFlatOverTwoMillionAllocatingCalls(t *testing.T) {
	g := lab(t, patient)
	call := g.aim("allocate", "")
	var early int
	for i := range 2_000_000 {
		call.Now = int64(i/1000) * int64(time.Second/30)
		if _, err := g.Handle(call); err != nil {
			t.Fatalf("call %d: %v", i, err)
		}
		if i == 200_000 {
			early = len(g.memory.used)
		}
	}
	if late := len(g.memory.used); late > early+4<<20 {
		t.Errorf("memory grew from %d to %d bytes", early, late)
	}
}

func TestLargeLiveHeapFitsAndMemoryNeverMoves(t *testing.T) {
	g := lab(t, patient)
	base := &g.memory.used[0]
	g.run("keep", "40")
	for range 300_000 {
		g.run("allocate", "")
	}
	equal(t, &g.memory.used[0], base)
}

func TestClocks(t *testing.T) {
	before := time.Now().UnixNano()
	g := lab(t, patient)
	const noon = int64(1_900_000_000 * time.Second)
	for _, step := range []struct{ room, monotonic time.Duration }{
		{0, 0}, {time.Second, time.Second}, {-time.Hour, time.Second}, {3 * time.Second, 3 * time.Second},
	} {
		g.next.Now = noon + int64(step.room)
		equal(t, g.run("clocks", ""), fmt.Sprint(g.next.Now, step.monotonic, time.Duration(0)))
	}
	if began, _ := strconv.ParseInt(g.run("began", ""), 10, 64); began < before || began > time.Now().UnixNano() {
		t.Errorf("start-up saw the time %v", time.Unix(0, began))
	}
}

func TestSleepIsVirtualAndCharged(t *testing.T) {
	g := lab(t, Limits{Deadline: 2 * time.Hour})
	equal(t, g.run("sleep", "3600000"), "1h0m0s")
	if g.next.Spent < time.Hour {
		t.Errorf("an hour's sleep was charged %v", g.next.Spent)
	}
}

func TestInstancesDrawDifferentRandomNumbers(t *testing.T) {
	a, b := strings.Fields(lab(t, patient).run("random", "")), strings.Fields(lab(t, patient).run("random", ""))
	if a[0] == b[0] || a[1] == b[1] {
		t.Errorf("drew %v and %v", a, b)
	}
}

func TestGuestSeesNothingOfTheHost(t *testing.T) {
	t.Setenv("THWONK_SECRET", "1")
	file := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(file, []byte("secret"), 0o600); err != nil {
		t.Fatal(err)
	}
	g := lab(t, patient)
	equal(t, g.run("read", file), `"" true`)
	equal(t, g.run("read", "guest_test.go"), `"" true`)
	if got := g.run("surroundings", ""); !regexp.MustCompile(`^\[\] \[GOMEMLIMIT=\d+\] 51 EOF\n$`).MatchString(got) {
		t.Errorf("the guest sees %s", got)
	}
	equal(t, g.run("zone", "Asia/Tokyo"), "1970-01-01T09:00:00+09:00")
}
