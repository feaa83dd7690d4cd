package lane

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sow/sow/internal/base/fault"
)

// State is how far a lane's preparation got.
type State string

// The states of a receipt. All but Preparing are final.
const (
	Preparing   State = "preparing"
	Prepared    State = "prepared"
	SetupFailed State = "setup_failed"
	Interrupted State = "interrupted"
)

// Receipt records one prepare. It holds no secret, no card text and no remote output.
type Receipt struct {
	Version    uint64 `json:"version"`
	ID         string `json:"id"`
	Sprite     string `json:"sprite"`
	State      State  `json:"state"`
	Checkpoint string `json:"checkpoint"`
	// Repo and Branch are empty for a lane made from the local workspace.
	Repo   string `json:"repo,omitempty"`
	Branch string `json:"branch,omitempty"`
	// WorkPath and CardPath are on the Sprite.
	WorkPath   string `json:"work_path"`
	CardPath   string `json:"card_path"`
	CardSHA256 string `json:"card_sha256"`
	// ExitCode is that of the clone or the setup command, with SetupFailed.
	ExitCode int `json:"exit_code,omitempty"`
	// ErrorCode is the fault code of a failure that sow lived to record.
	ErrorCode string    `json:"error_code,omitempty"`
	Started   time.Time `json:"started"`
	Finished  time.Time `json:"finished,omitzero"`
	// Path is where the receipt is, on this machine.
	Path string `json:"path"`
}

const receiptPrefix, receiptSuffix = "lane-", ".json"

func readReceipts(dir string) ([]Receipt, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	receipts := []Receipt{}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), receiptPrefix) || !strings.HasSuffix(entry.Name(), receiptSuffix) {
			continue
		}
		var r Receipt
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
	slices.SortStableFunc(receipts, func(a, b Receipt) int { return a.Started.Compare(b.Started) })
	return receipts, nil
}

// settleReceipts closes the receipts of prepares that were killed. With the lock held, none is running.
func (s *site) settleReceipts() error {
	receipts, err := readReceipts(s.dir)
	for _, r := range receipts {
		if r.State == Preparing {
			r.State = Interrupted
			err = errors.Join(err, writeRecord(r.Path, r))
		}
	}
	return err
}
