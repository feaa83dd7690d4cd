package lane

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/link"
)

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
