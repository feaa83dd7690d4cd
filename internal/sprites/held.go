package sprites

import (
	"context"
	"slices"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/transport/sprite"
)

// CodeNotOwned is the fault code of a refusal to harm someone else's Sprite.
const CodeNotOwned = "sprite_not_owned"

// Held is a Sprite, existing or not, whose lock this process holds.
type Held struct {
	Name string
	// Unlock lets other commands have the Sprite.
	Unlock  func()
	manager *Manager
	client  *sprite.Client
}

// Ensured is the outcome of Ensure.
type Ensured struct {
	sprite.Info
	// Created is true only in the run that made the Sprite. A run that follows an
	// interruption sees false, so later steps must keep their own records.
	Created bool
	Owned   bool
}

// Ensure creates the Sprite if it is missing. It runs nothing there, and leaves
// the policy to [Held.Apply]. Someone else's Sprite never gets our labels.
func (h *Held) Ensure(ctx context.Context, settings Settings) (Ensured, error) {
	if err := settings.Validate(); err != nil {
		return Ensured{}, err
	}
	var result Ensured
	var err error
	if result.Info, err = h.client.Get(ctx, h.Name); fault.Is(err, sprite.CodeNotFound) {
		result, err = h.create(ctx, settings)
	}
	if err != nil {
		return Ensured{}, err
	}
	result.Owned = h.manager.Owned(result.Info)
	return result, nil
}

// create sends the labels with the request, so that no interruption leaves a Sprite without them.
func (h *Held) create(ctx context.Context, settings Settings) (Ensured, error) {
	labels := slices.Concat(settings.Labels, []string{Label, h.manager.installationLabel()})
	_, createErr := h.client.Create(ctx, sprite.Spec{Name: h.Name, Config: settings.Config, Runtime: settings.Runtime, Labels: labels})
	if createErr != nil && !fault.Is(createErr, sprite.CodeConflict) && !fault.Is(createErr, sprite.CodeRejected) {
		return Ensured{}, createErr
	}
	// The name may have been taken meanwhile, which the service reports in either of those ways.
	info, err := h.client.Get(ctx, h.Name)
	if createErr != nil && fault.Is(err, sprite.CodeNotFound) {
		return Ensured{}, createErr
	}
	return Ensured{Info: info, Created: createErr == nil}, err
}

// RequireOwned returns the Sprite if this installation owns it, and otherwise
// refuses. Destroy and Restore call it; call it first to refuse before a prompt.
func (h *Held) RequireOwned(ctx context.Context) (sprite.Info, error) {
	info, err := h.client.Get(ctx, h.Name)
	if err == nil && !h.manager.Owned(info) {
		err = fault.New(fault.Refused, CodeNotOwned, "this installation of sow did not create Sprite "+h.Name,
			"if it is yours, use the sprite CLI, or set SOW_INSTANCE_ID to the id of the installation that made it")
	}
	return info, err
}

// Destroy deletes an owned Sprite and its checkpoints.
func (h *Held) Destroy(ctx context.Context) error {
	if _, err := h.RequireOwned(ctx); err != nil {
		return err
	}
	// A repeated request finds the Sprite gone already.
	if err := h.client.Destroy(ctx, h.Name); !fault.Is(err, sprite.CodeNotFound) {
		return err
	}
	return nil
}

// Restore replaces an owned Sprite's disk with a checkpoint.
func (h *Held) Restore(ctx context.Context, id string) error {
	if _, err := h.RequireOwned(ctx); err != nil {
		return err
	}
	return h.client.Restore(ctx, h.Name, id)
}

// Checkpoint flushes the Sprite's disk and saves it.
func (h *Held) Checkpoint(ctx context.Context, comment string) (sprite.Checkpoint, error) {
	if _, err := h.client.Run(ctx, h.Name, "sync -f "+sprite.Home, nil); err != nil {
		return sprite.Checkpoint{}, fault.From(err)
	}
	return h.client.CreateCheckpoint(ctx, h.Name, comment)
}

// Find returns the checkpoints that have exactly this comment, oldest first.
func (h *Held) Find(ctx context.Context, comment string) ([]sprite.Checkpoint, error) {
	list, err := h.client.Checkpoints(ctx, h.Name)
	return slices.DeleteFunc(list, func(cp sprite.Checkpoint) bool { return cp.Comment != comment }), err
}
