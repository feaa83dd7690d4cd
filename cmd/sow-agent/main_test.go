package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// Most first seeds send the agent, so each package in it costs time. These add 50 kB or more.
var heavy = []string{
	"net", "crypto/tls", "crypto/x509", "text/template", "html", "encoding/xml", "encoding/gob", "log/slog", "go", "testing",
	"github.com/spf13", "github.com/dustin", "github.com/pelletier", "github.com/aws", "github.com/minio", "github.com/coder",
	"golang.org/x/text/cases", "golang.org/x/text/language",
	"github.com/sow/sow/transport", "github.com/sow/sow/internal/engine/session",
	"github.com/sow/sow/internal/remote/install",
}

func TestTheAgentLinksNothingHeavy(t *testing.T) {
	list := exec.Command("go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, ".")
	list.Env = append(os.Environ(), "CGO_ENABLED=0")
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		words := strings.Fields(line)
		for _, imported := range words[1:] {
			if isHeavy(imported) && !isHeavy(words[0]) {
				t.Errorf("%s brings %s into the agent", words[0], imported)
			}
		}
	}
}

func isHeavy(pkg string) bool {
	for _, root := range heavy {
		if pkg == root || strings.HasPrefix(pkg, root+"/") {
			return true
		}
	}
	return false
}
