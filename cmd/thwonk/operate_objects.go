package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

// objectsPerRequest is the most that the API gives at once.
const objectsPerRequest = 1000

type objectRow struct {
	Class, Owner string
	ID           uint64
	Data         json.RawMessage
}

type classRow struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
}

type objectPage struct {
	Classes []classRow
	Objects []json.RawMessage
	Total   int
	Next    string
}

func newObjectsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "objects [CLASS]", Short: "List the objects of a room or an account on a running server", Args: cobra.MaximumNArgs(1)}
	op := operatorFlags(cmd)
	room := cmd.Flags().String("room", "", "the room's `name` (default main)")
	account := cmd.Flags().String("account", "", "the `name` of an account, for its own objects")
	limit := cmd.Flags().Uint32("limit", 0, "list no more than this `number` (default all)")
	count := cmd.Flags().Bool("count", false, "only count the objects of each class")
	cmd.MarkFlagsMutuallyExclusive("room", "account")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		class := strings.Join(args, "")
		get := func(after string, limit int) (page objectPage, err error) {
			query := url.Values{"room": {*room}, "account": {*account}, "class": {class}, "after": {after}, "limit": {strconv.Itoa(limit)}}
			answer, err := op.call(cmd.Context(), http.MethodGet, "/api/objects?"+query.Encode(), nil)
			if err == nil {
				err = json.Unmarshal(answer, &page)
			}
			return page, err
		}
		if *count {
			page, err := get("", 0)
			if err != nil {
				return err
			}
			if class != "" {
				page.Classes = []classRow{{class, page.Total}}
			}
			// What has just been read as JSON marshals again.
			answer, _ := json.Marshal(page.Classes)
			return show(cmd, op, answer, tabulate("CLASS\tOBJECTS", func(c classRow) []any { return []any{c.Name, c.Count} }))
		}
		objects, left := []json.RawMessage{}, int(cmp.Or(min(*limit, math.MaxInt32), math.MaxInt32))
		for after := ""; left > 0; {
			page, err := get(after, min(left, objectsPerRequest))
			if err != nil {
				return err
			}
			if objects, left, after = append(objects, page.Objects...), left-len(page.Objects), page.Next; after == "" {
				break
			} else if left == 0 {
				defer fmt.Fprintf(cmd.ErrOrStderr(), "%d of %d objects\n", len(objects), page.Total)
			}
		}
		answer, _ := json.Marshal(objects)
		return show(cmd, op, answer, tabulate("CLASS\tID\tOWNER\tDATA", func(o objectRow) []any {
			return []any{o.Class, o.ID, o.Owner, string(printableJSON(o.Data))}
		}))
	}
	return cmd
}
