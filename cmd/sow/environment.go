package main

import (
	"io"
	"os"
	"strings"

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
	if len(text) > limit {
		return nil, fault.New(fault.Usage, "bad_env_file", quote.Name(path)+" is larger than 1 MiB", "give --env-file a smaller file")
	}
	pairs, err := parseDotenv(string(text))
	if err != nil {
		return nil, fault.New(fault.Usage, "bad_env_file", quote.Name(path)+" is not a list of variables: "+err.Error(),
			"write one NAME=VALUE a line; in single quotes, a value is taken as it is")
	}
	return pairs, nil
}
