// Package fetch makes HTTP requests for plugins, to the hosts that the operator
// has listed and no others.
//
// It imports no other package of this module.
package fetch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	// MaxBodyBytes bounds a request's body and a response's.
	MaxBodyBytes = 256 << 10
	// timeout covers a whole request, with its redirects and its response.
	timeout      = 10 * time.Second
	maxRedirects = 5
	// maxHeaderBytes bounds a response's headers.
	maxHeaderBytes = 64 << 10
)

// Request is what a plugin asks for.
type Request struct {
	Method, URL string
	Headers     map[string]string
	Body        []byte
}

// Client is safe for concurrent use.
type Client struct {
	hosts []string
	http  http.Client
}

// New returns a client for hosts, each a name or an address, with a port unless
// it is the scheme's own.
func New(hosts []string) (*Client, error) {
	c := &Client{}
	for _, host := range hosts {
		parsed, err := url.Parse("//" + host)
		if err != nil || parsed.Host != host || parsed.Hostname() == "" || strings.Contains(host, "*") {
			return nil, fmt.Errorf("%q is no host: write it like example.com or 127.0.0.1:8080", host)
		}
		c.hosts = append(c.hosts, strings.ToLower(host))
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxResponseHeaderBytes = maxHeaderBytes
	c.http = http.Client{Transport: transport, Timeout: timeout, CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
		// A POST would go on as a GET with no body, whose success would pass for its own.
		if next.Method != earlier[0].Method {
			return http.ErrUseLastResponse
		}
		if len(earlier) > maxRedirects {
			return errors.New("there are too many redirects")
		}
		return c.check(next.URL)
	}}
	return c, nil
}

func (c *Client) check(target *url.URL) error {
	usual := map[string]string{"http": "80", "https": "443"}[target.Scheme]
	if usual == "" {
		return errors.New("the URL must start with http:// or https://")
	}
	host := strings.ToLower(target.Host)
	if port := target.Port(); slices.Contains(c.hosts, host) ||
		port == "" && slices.Contains(c.hosts, net.JoinHostPort(strings.ToLower(target.Hostname()), usual)) ||
		port == usual && slices.Contains(c.hosts, strings.TrimSuffix(host, ":"+port)) {
		return nil
	}
	return fmt.Errorf("the plugin has no grant for the host %.200q: list it under http in its grants in thwonk.toml", target.Host)
}

// Do returns the response's status and body. Its errors leave out the URL, whose
// path may be a secret.
func (c *Client) Do(ctx context.Context, r Request) (status int, body []byte, err error) {
	defer func() {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
	}()
	request, err := http.NewRequestWithContext(ctx, r.Method, r.URL, bytes.NewReader(r.Body))
	if err != nil {
		return 0, nil, err
	}
	if err := c.check(request.URL); err != nil {
		return 0, nil, err
	}
	for name, value := range r.Headers {
		request.Header.Set(name, value)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(response.Body, MaxBodyBytes+1)); len(body) > MaxBodyBytes {
		return response.StatusCode, nil, fmt.Errorf("the response is over %d bytes", MaxBodyBytes)
	}
	return response.StatusCode, body, err
}

// Close drops the connections that are idle.
func (c *Client) Close() { c.http.CloseIdleConnections() }
