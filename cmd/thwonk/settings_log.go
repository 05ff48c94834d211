package main

import (
	"cmp"
	"errors"
	"io"
	"log/slog"
	"regexp"
	"strings"
)

type logSettings struct {
	Format string `toml:"format"`
	Level  string `toml:"level"`
}

func (l logSettings) isJSON() bool { return strings.EqualFold(l.Format, "json") }

func (l logSettings) logger(out io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(cmp.Or(l.Level, "info"))) != nil {
		return nil, errors.New("log.level must be debug, info, warn or error")
	}
	options := &slog.HandlerOptions{Level: level}
	switch {
	case l.Format == "" || strings.EqualFold(l.Format, "text"):
		return slog.New(slog.NewTextHandler(out, options)), nil
	case l.isJSON():
		return slog.New(slog.NewJSONHandler(printableLines{out}, options)), nil
	}
	return nil, errors.New("log.format must be text or json")
}

// printableLines takes whole lines of JSON, which may well be read on a terminal.
type printableLines struct{ io.Writer }

func (w printableLines) Write(line []byte) (int, error) {
	_, err := w.Writer.Write(printableJSON(line))
	return len(line), err
}

var (
	urlPassword = regexp.MustCompile(`(://[^\s:/@]*:|(?:nats|tls)://)\S*@|(password=)[^\s&"]+`)
	// cutPassword matches a URL whose password has a /, ? or # that ends the host early.
	cutPassword = regexp.MustCompile(`^[^/]*://[^/?#]*(/[^?]*|\?[^=]*|#.*)@`)
)

// withoutPasswords is for errors that repeat an argument, which may be a
// store's or a NATS URL in the wrong place.
func withoutPasswords(text string) string {
	return urlPassword.ReplaceAllStringFunc(text, func(match string) string {
		if parts := urlPassword.FindStringSubmatch(match); parts[1] != "" {
			return parts[1] + "xxxxx@"
		}
		return "password=xxxxx"
	})
}

// checkStoreURL refuses a URL in which the driver would take a part of the
// password for a host, a database or an option, and so repeat it in errors.
func checkStoreURL(url string) error {
	scheme, _, isURL := strings.Cut(url, "://")
	if isURL && (scheme != "postgres" && scheme != "postgresql" || cutPassword.MatchString(url)) {
		return errors.New("write the store's URL as postgres://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded")
	}
	return nil
}
