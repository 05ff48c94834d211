package sandbox

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// fault is why the host stopped a guest, worded to follow the plugin's name.
type fault string

func (f fault) Error() string { return string(f) }

const errStackOverflow fault = "had a stack overflow: look for endless recursion"

// maxFrames bounds the functions named when the guest left no report itself.
const maxFrames = 8

// explain turns an error from wazero into one for the plugin's author.
func (in *instance) explain(err error) error {
	in.output.flush()
	lastWords := string(in.output.lastWords)
	dying := in.output.dying && lastWords != ""
	summary, trace, _ := strings.Cut(err.Error(), "\nwasm stack trace:\n")

	var stopped fault
	var span badSpan
	switch {
	case in.memory.refused, dying && strings.HasPrefix(lastWords, "fatal error: out of memory"):
		summary = fmt.Sprintf("ran out of memory: the limit is %s", byteSize(in.limits.MemoryBytes))
	case dying:
		summary = "crashed"
	case errors.As(err, &stopped):
		summary = stopped.Error()
	case errors.As(err, &span):
		summary = span.Error()
	case summary == "stack overflow":
		summary = errStackOverflow.Error()
	case summary == "wasm error: unreachable":
		summary = "aborted, as a panic or a failed assertion does"
	default:
		summary = "trapped: " + printable(strings.TrimPrefix(summary, "wasm error: "), maxLineBytes)
	}

	var text strings.Builder
	if name := in.module.log.name; name != "" {
		fmt.Fprintf(&text, "plugin %s ", name)
	} else {
		text.WriteString("the plugin ")
	}
	if in.call == nil {
		text.WriteString("could not start: it ")
	}
	text.WriteString(summary)
	for line := range strings.Lines(lastWords) {
		text.WriteString("\n" + printable(strings.TrimSuffix(line, "\n"), maxLineBytes))
	}
	if !dying {
		for _, function := range guestFrames(trace) {
			text.WriteString("\n\tin " + function)
		}
	}
	return errors.New(text.String())
}

// dullFrames begin what tells an author nothing: a function with no name, the
// trace's closing ellipsis, and Go's runtime.
var dullFrames = []string{"$", ".. ", "runtime.", "internal_", "wasm_pc_f_loop"}

// guestFrames picks the guest's functions, innermost first, out of wazero's
// trace, which writes each as ".name(params)".
func guestFrames(trace string) (functions []string) {
	const maxFunctionNameBytes = 200
	for line := range strings.Lines(trace) {
		name, ok := strings.CutPrefix(line, "\t.")
		name, _, _ = strings.Cut(name, "(")
		if ok && !slices.ContainsFunc(dullFrames, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			functions = append(functions, printable(name, maxFunctionNameBytes))
		}
	}
	functions = slices.Compact(functions)
	return functions[:min(len(functions), maxFrames)]
}
