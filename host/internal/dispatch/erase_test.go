package dispatch_test

import (
	"database/sql"
	"fmt"
	"testing"

	"github.com/thwonk-host/thwonk/sdk/plugin"
)

func TestAnAccountThatCannotBeLoadedCanBeErased(t *testing.T) {
	withBank(t, func(v *vault) {
		v.ask("ann", "earn", 1)
		v.stop()
		db, err := sql.Open("sqlite", v.path)
		if err == nil {
			_, err = db.Exec("UPDATE bank_purse SET league = 999")
			_ = db.Close()
		}
		if v.start(v.bank()); err != nil {
			t.Fatal(err)
		}
		if err := v.engine.Save(v.Context(), "ann"); err != nil {
			t.Fatal(err)
		}
		v.wantLog("cannot load from the store")
		if err := v.engine.Erase(v.Context(), "ann"); err != nil {
			t.Fatal(err)
		}
		v.ask("ann", "coins", 0)
	})
}

func TestPluginsHearOfAnErasureWhileTheObjectsAreThere(t *testing.T) {
	withBank(t, func(v *vault) {
		p := v.bank()
		plugin.OnErase(plugin.Handle, func(tx *plugin.Tx, m plugin.Erase) error {
			v.note(m.Account, fmt.Sprint(v.actions["earn"](tx, "")))
			return nil
		}, plugin.In(p))
		v.install(p)
		v.ask("ann", "earn", 1)
		v.engine.Pause("bank", true)
		if err := v.engine.Erase(v.Context(), "ann"); err != nil {
			t.Fatal(err)
		}
		v.want("ann 2")
		v.restart()
		v.ask("ann", "coins", 0)
	})
}
