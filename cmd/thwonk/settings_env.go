package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/thwonk-host/thwonk/internal/spelling"
)

const variablePrefix = "THWONK_"

// foreignVariable matches what is never meant as a setting: the variables of the
// tests and of other commands, and those that Kubernetes gives a pod for a
// service named thwonk or thwonk-something.
var foreignVariable = regexp.MustCompile(`^THWONK_(TEST_.*|CONFIG|(ADMIN_|SERVICE_)?TOKEN|(.*_)?(SERVICE_(HOST|PORT.*)|PORT(_\d+_.*)?))$`)

var valueWord = regexp.MustCompile(`_(URL|DIR|FOLDER|FILE|PATH|ADDR|ADDRESS)$`)

// telltaleLength is that of a key, such as players, which is no everyday word
// for something else, as key and site are.
const telltaleLength = 6

func variableWords(key string) string {
	return strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(key))
}

func (k settingKey) variable() string { return variablePrefix + variableWords(k.String()) }

// applyEnvironment takes entries like those of os.Environ. An empty one counts as unset.
func (s *settings) applyEnvironment(environment []string) error {
	for _, entry := range slices.Sorted(slices.Values(environment)) {
		name, text, _ := strings.Cut(entry, "=")
		if !strings.HasPrefix(name, variablePrefix) || text == "" || foreignVariable.MatchString(name) {
			continue
		}
		if key, found := keyOfVariable(name); found && key.variable() != name {
			return fmt.Errorf("the variable %s is no setting; did you mean %s?", name, key.variable())
		} else if found {
			if err := key.set(s, name, text); err != nil {
				return err
			}
		}
	}
	return nil
}

// keyOfVariable returns the key that a variable sets, or comes close to setting.
func keyOfVariable(name string) (settingKey, bool) {
	words := variableWords(strings.TrimPrefix(name, variablePrefix))
	var candidates []settingKey
	for _, key := range settingKeys {
		if key.isTable() {
			continue
		}
		// The name is what lies between the words before and after it.
		if i := slices.Index(key.parts, anyName); i >= 0 {
			given := strings.Split(strings.ToLower(words), "_")
			end := len(given) - len(key.parts[i+1:])
			if end <= i {
				continue
			}
			key = key.named(strings.Join(given[i:end], "_"))
		}
		candidates = append(candidates, key)
	}
	spell := func(parts []string) string { return variableWords(strings.Join(parts, "_")) }
	// Other programs' variables share the prefix, so a miss must be nearer than in the file.
	for edits := range min(1+len(words)/8, 2) + 1 {
		for _, key := range candidates {
			if spelling.Distance(words, spell(key.parts)) <= edits {
				return key, true
			}
		}
	}
	// Its table or its unit may have been left out, or a word for its value added.
	bare := valueWord.ReplaceAllString(words, "")
	for _, key := range candidates {
		whole, inner := spell(key.parts), spell(key.parts[1:])
		if whole == bare || strings.HasPrefix(whole, words+"_") || inner == words && len(inner) >= telltaleLength {
			return key, true
		}
	}
	return settingKey{}, false
}
