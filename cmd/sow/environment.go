package main

import (
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/joho/godotenv"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
)

// environment returns the NAME=VALUE pairs of --env-file and then --env, so that the latter win.
func (a *app) environment(files, flags []string) ([]string, error) {
	var env []string
	for _, file := range files {
		pairs, err := readEnvFile(a.path(file))
		if err != nil {
			return nil, err
		}
		env = append(env, pairs...)
	}
	for _, flag := range flags {
		if !strings.Contains(flag, "=") {
			value, set := os.LookupEnv(flag)
			if !set {
				return nil, usage("the variable "+quote.Name(flag)+" is not set here", "export it, or write --env NAME=VALUE")
			}
			flag += "=" + value
		}
		env = append(env, flag)
	}
	return env, nil
}

func readEnvFile(path string) ([]string, error) {
	const limit = 1 << 20
	var text []byte
	file, err := os.Open(path)
	if err == nil {
		defer func() { _ = file.Close() }()
		text, err = io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), limit+1))
	}
	if err != nil {
		return nil, fault.New(fault.Usage, "bad_env_file", "", "give --env-file a file that you can read").Because(err)
	}
	// The parser's own errors quote the file, secrets and all.
	malformed := fault.New(fault.Usage, "bad_env_file", quote.Name(path)+" is not a list of variables", "write one NAME=VALUE a line, close every quote, and stay under 1 MiB")
	if len(text) > limit || slices.Contains(text, 0) {
		return nil, malformed
	}
	// godotenv would expand $NAME, so dollars pass through it as NUL, which no variable can hold.
	values, err := godotenv.Unmarshal(strings.ReplaceAll(string(text), "$", "\x00"))
	if _, nameless := values[""]; err != nil || nameless {
		return nil, malformed
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, name+"="+strings.ReplaceAll(values[name], "\x00", "$"))
	}
	return pairs, nil
}
