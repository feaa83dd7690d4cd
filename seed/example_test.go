package seed_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/sow/sow/seed"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExamplePush() {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()
	project := filepath.Join(dir, "project")
	check(errors.Join(os.Mkdir(project, 0o755), os.WriteFile(project+"/notes", []byte("one\n"), 0o644)))

	// Any target works here, such as "host:ws".
	link, err := seed.Join(seed.LinkOptions{Dir: project, StateDir: dir + "/state"}, dir+"/copy")
	check(err)
	defer link.Close()
	ctx := context.Background()
	result, err := seed.Seed(ctx, link, seed.Options{})
	check(err)
	fmt.Println("seeded", result.Added)

	check(os.WriteFile(project+"/notes", []byte("one\ntwo\n"), 0o644))
	result, err = seed.Push(ctx, link, seed.Options{})
	check(err)
	fmt.Println(result.Changes[0].Action, result.Changes[0].Path)
	// Output:
	// seeded 1
	// modified notes
}
