package store

import (
	"context"
	"encoding/json"
	"errors"
)

// export is all that is stored for an account. Answers and letters are base64.
type export struct {
	Account string           `json:"account"`
	Objects []exportedObject `json:"objects"`
	Keys    []exportedKey    `json:"keys"`
	Letters []exportedLetter `json:"letters"`
}

type exportedObject struct {
	Class string          `json:"class"`
	ID    uint64          `json:"id"`
	Owner string          `json:"owner,omitempty"`
	Set   string          `json:"set,omitempty"`
	Data  json.RawMessage `json:"data"`
}

type exportedKey struct {
	Name   string `json:"name"`
	Answer []byte `json:"answer"`
}

type exportedLetter struct {
	ID   uint64 `json:"id"`
	Data []byte `json:"data"`
}

// Export returns as JSON all that Erase would remove, retired fields included.
func (s *Store) Export(ctx context.Context, account string) ([]byte, error) {
	if account == "" {
		return nil, errors.New("an export needs the name of an account")
	}
	out := export{account, []exportedObject{}, []exportedKey{}, []exportedLetter{}}
	err := s.readAll(ctx, func(r snapshot) error {
		c := s.catalog.Load()
		rows, err := r.space(c, Space{Account: account})
		if err != nil {
			return err
		}
		for _, row := range rows {
			data := c.byID[row.Layout.ID].body.ToJSON(nil, row.Fields)
			out.Objects = append(out.Objects, exportedObject{row.Layout.Name, row.ID, row.Owner, row.Set, data})
		}
		keys, err := r.keys(account, "ORDER BY stored_ns")
		if err != nil {
			return err
		}
		for _, key := range keys {
			out.Keys = append(out.Keys, exportedKey{key.Name, blob(key.Answer)})
		}
		letters, err := r.letters(allLetters+" WHERE account = ?", toText(account))
		for _, letter := range letters {
			out.Letters = append(out.Letters, exportedLetter{letter.ID, blob(letter.Data)})
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return json.Marshal(out)
}
