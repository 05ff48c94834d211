package main

import (
	"testing"

	"github.com/thwonk-host/thwonk/host"
)

func TestImpairmentInTheSettingsStaysOnThisMachine(t *testing.T) {
	for _, c := range []struct {
		config host.Config
		public bool
	}{
		{host.Config{Listen: "127.0.0.1:7777", Web: host.Web{Listen: ":8080"}}, false},
		{host.Config{Listen: "0.0.0.0:7777"}, true},
		{host.Config{Web: host.Web{Listen: "0.0.0.0:443"}}, true},
		{host.Config{Web: host.Web{Listen: ":8080", Proxy: true}}, true},
	} {
		c.config.Impair.LossPercent = 5
		if err := checkImpair(true, c.config); (err != nil) != c.public {
			t.Errorf("%q and %+v: got %v", c.config.Listen, c.config.Web, err)
		}
		if err := checkImpair(false, c.config); err != nil {
			t.Errorf("a flag was refused: %v", err)
		}
	}
}

func TestTheAdminTokenLeavesTheMachineUnencryptedOnlyOnRequest(t *testing.T) {
	t.Setenv(adminTokenVariable, "token")
	for _, remote := range []string{"", "true"} {
		t.Setenv(adminRemoteVariable, remote)
		for address, allowed := range map[string]bool{"http://127.0.0.1:7778": true, "https://game.example": true, "http://game.example": remote != ""} {
			if _, _, err := (&operator{admin: address}).find(); (err == nil) != allowed {
				t.Errorf("%s with %q: got %v", address, remote, err)
			}
		}
	}
}
