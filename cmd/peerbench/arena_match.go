//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// matchPatience ends processes that hang.
const matchPatience = 3 * time.Minute

// match is a server and its bots, each in a process that is pinned to a core of its own.
type match struct {
	server, bots *part
	hello        arenaHello
	stop         func()
}

// part is a process that answers each line of JSON with another.
type part struct {
	command *exec.Cmd
	in      *json.Encoder
	out     *json.Decoder
}

func (p *part) ask(question, answer any) error {
	if err := errors.Join(p.in.Encode(question), p.out.Decode(answer)); err != nil {
		return fmt.Errorf("%s did not answer: %w", p.command, err)
	}
	return nil
}

// answer is a part's end of ask.
func answer[Q, A any](respond func(Q) A) error {
	for in := json.NewDecoder(os.Stdin); ; {
		var question Q
		if err := in.Decode(&question); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := json.NewEncoder(os.Stdout).Encode(respond(question)); err != nil {
			return err
		}
	}
}

func startPart(ctx context.Context, core int, args []string) (*part, error) {
	command := exec.CommandContext(ctx, "taskset", append([]string{"-c", fmt.Sprint(core)}, args...)...)
	command.Stderr, command.Env = os.Stderr, append(os.Environ(), "NODE_ENV=production")
	in, inErr := command.StdinPipe()
	out, outErr := command.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	return &part{command, json.NewEncoder(in), json.NewDecoder(out)}, command.Start()
}

func twoCores() (cores []int, err error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return nil, err
	}
	if allowed.Count() < 2 {
		return nil, errors.New("this workload needs two cores")
	}
	for core := 0; len(cores) < 2; core++ {
		if allowed.IsSet(core) {
			cores = append(cores, core)
		}
	}
	return cores, nil
}

func startMatch(server, bots []string) (*match, error) {
	cores, err := twoCores()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), matchPatience)
	m := &match{}
	m.stop = func() {
		cancel()
		for _, p := range []*part{m.bots, m.server} {
			if p != nil {
				_ = p.command.Wait() // it reports having been killed
			}
		}
	}
	if m.server, err = startPart(ctx, cores[0], server); err == nil {
		m.bots, err = startPart(ctx, cores[1], bots)
	}
	if err == nil {
		err = m.server.out.Decode(&m.hello)
	}
	if err != nil {
		m.stop()
		return nil, err
	}
	return m, nil
}

func startColyseusMatch(dir string) (*match, error) {
	folder, err := installColyseus()
	if err != nil {
		return nil, err
	}
	return startMatch(
		[]string{"node", "--no-warnings", filepath.Join(folder, "arena", "server.js"), dir},
		[]string{"node", filepath.Join(folder, "arena", "bots.js")})
}
