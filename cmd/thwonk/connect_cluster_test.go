package main

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/host/testdata/nodetest"
	"github.com/thwonk-host/thwonk/internal/hosttest"
	"github.com/thwonk-host/thwonk/sdk/client"
)

func TestConnectFollowsItsRoom(t *testing.T) {
	t.Parallel()
	cluster, d := nodetest.New(t), operatorShell{T: t}
	n1 := cluster.Add()
	tokenOf := func(account string) string {
		token, err := n1.Token(account, time.Hour)
		d.must(err)
		return token
	}
	// This client shows when the room's clients have heard of a new node.
	witness, err := client.Dial(t.Context(), n1.URL, client.Options{Token: tokenOf("bob"), Room: "den"})
	d.must(err)
	defer witness.Close()
	n2 := cluster.Add()
	token := tokenOf("ada")

	in, typed := io.Pipe()
	printed, out := io.Pipe()
	defer typed.Close()
	ended := make(chan error, 1)
	go func() {
		defer out.Close()
		root := newRootCommand()
		root.SetArgs([]string{"connect", n2.URL, "--token", token, "--room", "den", "--linger", "0"})
		root.SetIn(in)
		root.SetOut(out)
		root.SetErr(out)
		ended <- root.ExecuteContext(t.Context())
	}()
	lines := bufio.NewScanner(printed)
	prints := func(text string) {
		t.Helper()
		for lines.Scan() {
			if strings.Contains(lines.Text(), text) {
				return
			}
		}
		t.Fatalf("connect never printed %s, and ended with %v", text, <-ended)
	}
	isOn := func(n *nodetest.Node) {
		t.Helper()
		fmt.Fprintln(typed, `{"type":"zoo.Echo","data":{"small":5}}`)
		prints(`"text":"` + n.Name + `"`)
	}
	isOn(n1)
	n1.Drain(t.Context())
	isOn(n2)

	n1.Close()
	n3 := cluster.Add()
	if !hosttest.Eventually(func() bool { return slices.Contains(witness.Nodes(), n3.URL) }) {
		t.Fatal("the clients never heard of the third node")
	}
	n2.Close()
	prints("the link is back")
	isOn(n3)
	d.must(typed.Close())
	_, _ = io.Copy(io.Discard, printed)
	if err := <-ended; err == nil || !strings.Contains(err.Error(), "may not have run") {
		t.Errorf("after the loss of a node, connect ended with %v", err)
	}
}
