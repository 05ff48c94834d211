package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/internal/localhost"
)

const (
	adminTokenVariable  = "THWONK_ADMIN_TOKEN"
	adminRemoteVariable = "THWONK_ADMIN_REMOTE"
	adminTimeout        = 10 * time.Second
	// changeTimeout leaves time to send and compile a plugin, and migrate its store.
	changeTimeout = 10 * time.Minute
	// rowsPerRequest is the most that the API lists at once.
	rowsPerRequest = 10_000
)

// operator is how a command reaches a server's admin API, and prints what it says.
type operator struct {
	data, admin string
	// node, if a command takes it, is the one of a cluster whose own view is wanted.
	node string
	json bool
}

// operatorFlags gives a command and those below it the flags that all of them share.
func operatorFlags(cmd *cobra.Command) *operator {
	op, flags := new(operator), cmd.PersistentFlags()
	flags.StringVar(&op.data, "data", "", dataUsage)
	flags.StringVar(&op.admin, "admin", "", "the `URL` of a server elsewhere, whose token is in "+adminTokenVariable)
	flags.BoolVar(&op.json, "json", false, "print JSON")
	cmd.MarkFlagsMutuallyExclusive("data", "admin")
	return op
}

// nodeFlag is for a command that shows what one node sees.
func (op *operator) nodeFlag(cmd *cobra.Command, usage string) {
	cmd.Flags().StringVar(&op.node, "node", "", "in a cluster, "+usage+" the node of this `name`")
}

// find returns the API's address and its token.
func (op *operator) find() (base, token string, err error) {
	if op.admin != "" {
		// The error does not repeat the address, which may have a secret in it.
		u, err := url.Parse(op.admin)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery+u.Fragment != "" {
			return "", "", errors.New("--admin must be a plain URL, like http://127.0.0.1:7778; the token goes in " + adminTokenVariable)
		}
		if trusted, _ := strconv.ParseBool(os.Getenv(adminRemoteVariable)); u.Scheme == "http" && !localhost.Is(u.Host) && !trusted {
			return "", "", errors.New("--admin is plain HTTP to another machine, so the token would cross the network unencrypted: " +
				"use https or an SSH tunnel, or set " + adminRemoteVariable + "=true on a network that you trust")
		}
		if token = strings.TrimSpace(os.Getenv(adminTokenVariable)); token == "" {
			return "", "", errors.New("--admin needs the token from that server's server.json in " + adminTokenVariable)
		}
		return strings.TrimRight(u.String(), "/"), token, nil
	}
	dir, err := dataFolder(op.data)
	if err != nil {
		return "", "", err
	}
	info, err := host.ReadServerInfo(dir)
	if err == nil && info.Admin == "" {
		err = errors.New("the server has no admin API: start it with --admin")
	}
	return info.Admin, info.Token, err
}

// adminClient keeps the token from any proxy in the environment, and from
// wherever a redirect points.
var adminClient = http.Client{
	Transport:     &http.Transport{ExpectContinueTimeout: time.Second},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// open is call for a stream. The caller closes the response.
func (op *operator) open(ctx context.Context, method, path string, body io.Reader) (io.ReadCloser, error) {
	base, token, err := op.find()
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, base+path, body)
	if err != nil {
		return nil, err
	}
	if op.node != "" {
		query := request.URL.Query()
		query.Set("node", op.node)
		request.URL.RawQuery = query.Encode()
	}
	request.Header.Set("Authorization", "Bearer "+token)
	if method == http.MethodPut {
		// A refusal could be lost if it came while the body was still being sent.
		request.Header.Set("Expect", "100-continue")
	}
	response, err := adminClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("the server at %s does not answer; is it still running? %w", base, errors.Unwrap(err))
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		refusal := struct{ Error string }{response.Status}
		// With no explanation in the body, the status stands.
		_ = json.NewDecoder(response.Body).Decode(&refusal)
		return nil, fmt.Errorf("the server says: %s", refusal.Error)
	}
	return response.Body, nil
}

// call returns the JSON that a route answers with.
func (op *operator) call(ctx context.Context, method, path string, body io.Reader) (answer json.RawMessage, err error) {
	timeout := adminTimeout
	if method != http.MethodGet {
		timeout = changeTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	response, err := op.open(ctx, method, path, body)
	if err != nil {
		return nil, err
	}
	defer response.Close()
	if err := json.NewDecoder(response).Decode(&answer); err != nil {
		return nil, fmt.Errorf("the answer is not JSON; is that the admin address? %w", err)
	}
	return answer, nil
}

// list returns, as one array, every page of /api/rooms, /api/players or /api/bans,
// and the nodes whose rows are missing from it.
func (op *operator) list(ctx context.Context, what string, query url.Values) (list json.RawMessage, silent []string, err error) {
	all := []json.RawMessage{}
	query.Set("limit", strconv.Itoa(rowsPerRequest))
	for {
		query.Set("offset", strconv.Itoa(len(all)))
		answer, err := op.call(ctx, http.MethodGet, "/api/"+what+"?"+query.Encode(), nil)
		if err != nil {
			return nil, nil, err
		}
		var (
			page map[string]json.RawMessage
			rows []json.RawMessage
			told struct{ Silent []string }
		)
		if err := errors.Join(json.Unmarshal(answer, &page), json.Unmarshal(page[what], &rows), json.Unmarshal(answer, &told)); err != nil {
			return nil, nil, err
		}
		if all, silent = append(all, rows...), append(silent, told.Silent...); len(rows) < rowsPerRequest {
			list, err = json.Marshal(all)
			return list, slices.Compact(slices.Sorted(slices.Values(silent))), err
		}
	}
}
