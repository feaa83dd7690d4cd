package sprites

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/fs/rootfs"
	fleet "github.com/sow/sow/internal/sprites"
	"github.com/sow/sow/internal/state/durable"
	"github.com/sow/sow/link"
)

const (
	formatVersion = 1
	maxRecord     = 1 << 20
)

// witness is the local part of the proof. Saving one with a new Baseline commits a bake.
type witness struct {
	Version uint64 `json:"version"`
	// Birth is a random label that the first bake creates the Sprite with. It
	// tells that Sprite from any other of its name, before there is a baseline.
	Birth    string `json:"birth"`
	Baseline *baked `json:"baseline,omitempty"`
	// Pending is the nonce of an unfinished bake, which the marker may hold.
	Pending string `json:"pending,omitempty"`
	// Retired is the nonces whose checkpoints are yet to be deleted.
	Retired []string `json:"retired,omitempty"`
}

type baked struct {
	link.LaneBaseline
	Nonce    string       `json:"nonce"`
	SpriteID string       `json:"sprite_id"`
	Policy   fleet.Policy `json:"policy"`
}

func (s *site) witnessPath() string { return filepath.Join(s.dir, "witness.json") }

func (s *site) loadWitness() error {
	err := readRecord(s.witnessPath(), &s.witness)
	if err == nil && s.witness.Birth == "" {
		err = errors.New("it is incomplete")
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return fault.New(fault.Refused, codeUnproven, "cannot trust the witness "+s.witnessPath(),
			"put the file back; or remove it, destroy the Sprite and bake it again").Because(err)
	case s.witness.Version > formatVersion:
		return fault.TooNew(s.witnessPath(), s.witness.Version, formatVersion)
	}
	return nil
}

func (s *site) saveWitness() error {
	s.witness.Version = formatVersion
	return writeRecord(s.witnessPath(), s.witness)
}

func readRecord[T any](path string, into *T) error {
	data, err := rootfs.ReadStart(path, syscall.O_NOFOLLOW, maxRecord)
	if err != nil {
		return err
	}
	return json.NewDecoder(bytes.NewReader(data)).Decode(into)
}

// writeRecord makes the record's directory if need be, and follows no link at either.
func writeRecord[T any](path string, record T) error {
	data, err := json.MarshalIndent(record, "", "  ")
	if err != nil {
		return err
	}
	dir := filepath.Dir(path)
	if err = os.Mkdir(dir, 0o700); err == nil {
		err = durable.SyncDir(filepath.Dir(dir))
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if stat, err := os.Lstat(dir); err != nil || !stat.IsDir() {
		return fault.New(fault.Refused, "lane_state_unsafe", fmt.Sprintf("%s is not a plain directory", dir),
			"replace it with one: lane records are never written through a link").Because(err)
	}
	return fleet.WriteFile(path, append(data, '\n'))
}

const receiptPrefix, receiptSuffix = "lane-", ".json"

func readReceipts(dir string) ([]link.LaneReceipt, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	receipts := []link.LaneReceipt{}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), receiptPrefix) || !strings.HasSuffix(entry.Name(), receiptSuffix) {
			continue
		}
		var r link.LaneReceipt
		path := filepath.Join(dir, entry.Name())
		if err := readRecord(path, &r); err != nil {
			return nil, fault.New(fault.Failed, "lane_bad_receipt", fmt.Sprintf("cannot read the receipt %s", path), "move it away").Because(err)
		}
		if r.Version > formatVersion {
			return nil, fault.TooNew(path, r.Version, formatVersion)
		}
		r.Path = path
		receipts = append(receipts, r)
	}
	slices.SortStableFunc(receipts, func(a, b link.LaneReceipt) int { return a.Started.Compare(b.Started) })
	return receipts, nil
}

// settleReceipts closes the receipts of prepares that were killed. With the lock held, none is running.
func (s *site) settleReceipts() error {
	receipts, err := readReceipts(s.dir)
	for _, r := range receipts {
		if r.State == link.LanePreparing {
			r.State = link.LaneInterrupted
			err = errors.Join(err, writeRecord(r.Path, r))
		}
	}
	return err
}
