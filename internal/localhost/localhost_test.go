package localhost

import "testing"

func TestIs(t *testing.T) {
	for host, want := range map[string]bool{
		"127.0.0.1": true, "127.0.0.2:80": true, "::1": true, "[::1]:80": true, "LocalHost:80": true, "a.localhost": true,
		"": false, "0.0.0.0:80": false, "[::]:80": false, "192.0.2.1": false, "localhost.example": false, "127.0.0.1.example:80": false,
	} {
		if Is(host) != want {
			t.Errorf("%q: want %v", host, want)
		}
	}
}
