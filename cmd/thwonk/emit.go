package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/spf13/cobra"

	"github.com/thwonk-host/thwonk/host"
)

func newEmitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "emit [FILE]",
		Short: "Send messages to a running server as its operator",
		Long: `Send each line of FILE, or of standard input, to a running server, like

  {"type":"game.Kill","data":{"by":"ada"},"id":"kill-17"}

"id" makes a line safe to send again, and "room" or "account" says where it goes.
Each line's result is printed as JSON once its effects are stored.`,
		Args: cobra.MaximumNArgs(1),
	}
	op := operatorFlags(cmd)
	cmd.Flag("json").Usage = "print JSON, as it always does"
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		in := cmd.InOrStdin()
		if len(args) > 0 && args[0] != "-" {
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			in = file
		}
		// The pipe lets the request end while the input is silent.
		body, feed := io.Pipe()
		defer body.Close()
		defer context.AfterFunc(cmd.Context(), func() { body.Close() })()
		go func() {
			_, err := io.Copy(feed, in)
			feed.CloseWithError(err)
		}()
		results, err := op.open(cmd.Context(), http.MethodPost, "/api/emit", body)
		if err != nil {
			return err
		}
		defer results.Close()
		return printResults(bufio.NewReaderSize(results, 64<<10), cmd.OutOrStdout())
	}
	return cmd
}

func printResults(results *bufio.Reader, to io.Writer) error {
	out := bufio.NewWriter(to)
	defer out.Flush()
	var (
		failures, answered int
		first              string
	)
	for {
		text, err := results.ReadBytes('\n')
		if errors.Is(err, io.EOF) && len(text) == 0 {
			break
		}
		var result struct {
			Line  int
			OK    bool
			Error string
		}
		if err == nil {
			err = json.Unmarshal(text, &result)
		}
		if err != nil {
			return fmt.Errorf("the results broke off after line %d; lines with an id can safely be sent again: %w", answered, err)
		}
		if result.Line == 0 {
			return fmt.Errorf("the server stopped at line %d: %s", answered+1, result.Error)
		}
		if answered = result.Line; !result.OK {
			if failures++; failures == 1 {
				first = fmt.Sprintf("line %d: %s", result.Line, result.Error)
			}
		}
		if _, err = out.Write(printableJSON(text)); err == nil && results.Buffered() == 0 {
			err = out.Flush()
		}
		if err != nil {
			return err
		}
	}
	switch failures {
	case 0:
		return nil
	case 1:
		return errors.New(first)
	}
	return fmt.Errorf("%d lines did not go through, and the first is %s", failures, first)
}

func newServiceTokenCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "service-token", Short: "Print the token that can only emit messages, and read accounts and metrics", Args: cobra.NoArgs}
	data := dataFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		dir, err := dataFolder(*data)
		if err != nil {
			return err
		}
		token, err := host.ServiceToken(dir)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), token)
		return err
	}
	return cmd
}
