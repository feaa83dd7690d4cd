package seed_test

import (
	"context"
	"log"
	"os"

	"github.com/sow/sow/pullback"
	"github.com/sow/sow/seed"
)

// A sandbox plugin's turn: make sure of the agent's Sprite, run a command there, and bring its edits home.
func ExampleSeed_sprite() {
	ctx := context.Background()
	link, err := seed.Join(seed.LinkOptions{Dir: "project", ScopeKey: "agent-7", Settings: seed.Settings{
		Setup:  "npm ci",
		Sprite: seed.SpriteSettings{Scope: "agent", Checkpoint: new(true), Network: seed.Network{Defaults: true}},
	}}, "sprite://")
	if err != nil {
		log.Fatal(err)
	}
	defer link.Close()
	seeded, err := seed.Seed(ctx, link, seed.Options{SetupOutput: os.Stderr})
	if err != nil || seeded.Pending() {
		log.Print(err, seeded.Problems)
		return
	}
	ran, err := seed.Exec(ctx, link, seed.ExecOptions{Args: []string{"npm", "test"}, Stdout: os.Stdout, Stderr: os.Stderr})
	if err != nil {
		log.Print(err)
		return
	}
	pulled, err := pullback.Pull(ctx, link, pullback.Options{})
	if err != nil {
		log.Print(err)
		return
	}
	log.Printf("%s: exit %d, %d paths came home", seeded.Sprite.Name, ran.Exit, len(pulled.Changes))
}
