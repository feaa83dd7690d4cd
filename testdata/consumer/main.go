// Command consumer uses each of sow's libraries from another module: consumer DIR TARGET STATE.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/sow/sow/chunker"
	"github.com/sow/sow/manifest"
	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
	"github.com/sow/sow/transport"
)

func main() {
	if err := run(context.Background(), os.Args[1], os.Args[2], os.Args[3]); err != nil {
		if e, ok := errors.AsType[*seed.Error](err); ok {
			log.Fatalf("%s: %v; %s", e.Code, e, e.Next)
		}
		log.Fatal(err)
	}
}

func run(ctx context.Context, dir, targetText, state string) error {
	target, err := transport.ParseTarget(targetText)
	if err != nil {
		return err
	}
	link, err := seed.Join(seed.LinkOptions{Dir: dir, StateDir: state, Progress: func(seed.Progress) {}}, target.String())
	if err != nil {
		return err
	}
	defer link.Close()
	seeded, err := seed.Seed(ctx, link, seed.Options{})
	if err != nil {
		return err
	}
	content := []byte("made on the remote\n")
	if err := os.WriteFile(filepath.Join(target.Path, "result"), content[:chunker.Cut(content)], 0o644); err != nil {
		return err
	}
	pulled, err := pullback.Pull(ctx, link, pullback.Options{})
	if err != nil {
		return err
	}
	arrived, err := os.ReadFile(filepath.Join(dir, "result"))
	if err != nil || manifest.Sum(arrived) != manifest.Sum(content) {
		return errors.Join(errors.New("the result did not arrive"), err)
	}
	fmt.Printf("seeded %d, pulled %d\n", seeded.Added, pulled.Added)
	return nil
}
