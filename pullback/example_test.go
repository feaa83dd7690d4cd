package pullback_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExamplePull() {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()
	local, remote := dir+"/project", dir+"/sandbox"
	check(errors.Join(os.Mkdir(local, 0o755), os.WriteFile(local+"/notes", []byte("mine"), 0o644)))
	show := func() {
		notes, err := os.ReadFile(local + "/notes")
		check(err)
		fmt.Println(string(notes))
	}

	link, err := seed.Join(seed.LinkOptions{Dir: local, StateDir: dir + "/state"}, remote)
	check(err)
	defer link.Close()
	ctx := context.Background()
	_, err = seed.Seed(ctx, link, seed.Options{})
	check(err)

	check(os.WriteFile(remote+"/notes", []byte("the agent's"), 0o644))
	_, err = pullback.Pull(ctx, link, pullback.Options{})
	check(err)
	show()

	_, err = pullback.Undo(ctx, link, pullback.UndoOptions{})
	check(err)
	show()
	// Output:
	// the agent's
	// mine
}
