package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"
)

type nodeRow struct {
	Name, Version, State, URL, Web, Admin string
	Self                                  bool
	Players, Rooms                        int
	Report                                *struct {
		Generation uint64
		NATS       bool
		TickP99    float64 `json:"tick_p99_ms"`
		Problem    string
	}
}

func (n nodeRow) cells() []any {
	if n.Self {
		n.Name += " (this one)"
	}
	_, address, _ := strings.Cut(n.URL, "@")
	cells := []any{n.Name, n.Version, n.State, n.Players, n.Rooms}
	addresses := strings.Join(strings.Fields(address+" "+n.Web), " ")
	if n.Report == nil {
		return append(cells, "-", "-", "-", addresses, n.Admin, "it does not answer")
	}
	nats := map[bool]string{true: "up", false: "down"}[n.Report.NATS]
	return append(cells, n.Report.Generation, nats, inMilliseconds(n.Report.TickP99), addresses, n.Admin, n.Report.Problem)
}

func newNodesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "nodes", Short: "List the nodes of a running server's cluster", Args: cobra.NoArgs}
	op := operatorFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		answer, err := op.call(cmd.Context(), http.MethodGet, "/api/nodes", nil)
		if err != nil {
			return err
		}
		return show(cmd, op, answer, func(out io.Writer, nodes []nodeRow) {
			if len(nodes) == 0 {
				fmt.Fprintln(out, "this server stands alone")
				return
			}
			tabulate("NODE\tVERSION\tSTATE\tPLAYERS\tROOMS\tGENERATION\tNATS\tTICK P99\tCLIENTS\tADMIN\tPROBLEM", nodeRow.cells)(out, nodes)
		})
	}
	return cmd
}

// onNode is in each row that, in a cluster, is on one node.
type onNode struct{ Node string }

func (o onNode) node() string { return o.Node }

// tabulateWithNodes is tabulate with, in a cluster, a column for each row's node.
func tabulateWithNodes[T interface{ node() string }](headings string, cells func(T) []any) func(io.Writer, []T) {
	return func(out io.Writer, rows []T) {
		if len(rows) == 0 || rows[0].node() == "" {
			tabulate(headings, cells)(out, rows)
			return
		}
		tabulate(headings+"\tNODE", func(row T) []any { return append(cells(row), row.node()) })(out, rows)
	}
}
