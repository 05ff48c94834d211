package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// minSecretBytes keeps a secret from being guessed from a signature.
const minSecretBytes = 16

// hook is a Hook that has been checked.
type hook struct {
	Hook
	name                     string
	key                      []byte
	longestWait, giveUpAfter time.Duration
}

func newHook(name string, given Hook) (h *hook, err error) {
	h = &hook{Hook: given, name: name, key: []byte(given.Secret)}
	if address, err := url.Parse(h.URL); err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https") {
		return nil, errors.New("it needs a url that starts with https:// or http://")
	}
	if encoded, ok := strings.CutPrefix(h.Secret, "whsec_"); ok {
		if h.key, err = base64.StdEncoding.DecodeString(encoded); err != nil {
			return nil, errors.New("a secret that starts with whsec_ must go on in base64")
		}
	}
	if len(h.key) < minSecretBytes {
		return nil, fmt.Errorf("it needs a secret of at least %d bytes, to sign with", minSecretBytes)
	}
	for _, typeName := range h.On {
		if strings.HasPrefix(typeName, "webhook.") || typeName == "thwonk.Fetched" {
			return nil, fmt.Errorf("on: posting %s would lead to another without end", typeName)
		}
	}
	if len(h.On) == 0 {
		return nil, errors.New(`it needs messages to post, as in on = ["achievements.Unlocked"]`)
	}
	if h.longestWait, err = parseLength("longest_wait", h.LongestWait); err != nil {
		return nil, err
	}
	h.giveUpAfter, err = parseLength("give_up_after", h.GiveUpAfter)
	return h, err
}

func parseLength(key, text string) (time.Duration, error) {
	length, err := time.ParseDuration(text)
	if err != nil || length < beat {
		return 0, fmt.Errorf(`%s is %q; write a second or more, such as "30s" or "72h"`, key, text)
	}
	return length, nil
}

// request signs a delivery in the manner of Standard Webhooks.
func (h *hook) request(id string, body []byte, now time.Time) plugin.HTTPRequest {
	timestamp := strconv.FormatInt(now.Unix(), 10)
	mac := hmac.New(sha256.New, h.key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	return plugin.HTTPRequest{Method: "POST", URL: h.URL, Body: body, Headers: map[string]string{
		"Content-Type":      "application/json",
		"Webhook-Id":        id,
		"Webhook-Timestamp": timestamp,
		"Webhook-Signature": "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil)),
	}}
}

// wait returns the time from a failed try to the next. It doubles, and chance
// takes up to a quarter off so that deliveries drift apart.
func (h *hook) wait(tries uint32, chance float64) time.Duration {
	const mostDoublings = 30
	return time.Duration(float64(min(beat<<min(tries-1, mostDoublings), h.longestWait)) * (1 - chance/4))
}
