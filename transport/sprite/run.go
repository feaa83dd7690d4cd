package sprite

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/transport"
)

// MaxRunOutput is how much of the end of its output Run keeps.
const MaxRunOutput = 64 << 10

// runner collects a script's results in unlinked files, so that a process left
// in the background holds nothing up. It prints them as one marked, checksummed
// line, then waits for the client to end its input.
const runner = `d=$(mktemp -d) && exec 4>"$d/o" 5<"$d/o" 6>"$d/e" 7<"$d/e" && rm -r "$d" || exit
end() { tail -c "$1" | base64 | tr -d '\n'; }
head -c %d | {
	sh -c %s >&4 2>&6 4>&- 5<&- 6>&- 7<&-
	r="$?,$(end %d <&5),$(end %d <&7)"
	cat >/dev/null
	printf '\n%s %%s %%s\n' "$r" "$(printf %%s "$r" | sha256sum)"
}
read -r _`

// Run runs a script on a Sprite with the given input, and returns the last
// MaxRunOutput bytes of its output. The output and the exit status are both
// verified, or Run fails. A status other than 0 is a *transport.ExitError.
func (c *Client) Run(ctx context.Context, name, script string, stdin []byte) ([]byte, error) {
	mark := rand.Text()
	wrapped := fmt.Sprintf(runner, len(stdin), quote.Shell(script), MaxRunOutput, transport.MaxStderr, mark)
	conn, err := c.Transport(name).Start(ctx, wrapped)
	if err != nil {
		return nil, err
	}
	var feeding sync.WaitGroup
	defer feeding.Wait()
	defer func() { _ = conn.Close() }()
	feeding.Go(func() { _, _ = conn.Write(stdin) })

	lines := bufio.NewScanner(io.LimitReader(conn, transport.MaxOutput))
	lines.Buffer(nil, 2*MaxRunOutput)
	for lines.Scan() {
		if result, ok := strings.CutPrefix(lines.Text(), mark+" "); ok {
			return parseResult(name, result)
		}
	}
	if ctx.Err() != nil {
		return nil, fault.From(ctx.Err())
	}
	_ = conn.Close()
	err = conn.Wait()
	if typed, ok := errors.AsType[*fault.Error](err); ok {
		return nil, typed
	}
	if err != nil {
		// An ExitError here is not the script's, and must not pass for it.
		return nil, noResult(name, err.Error())
	}
	return nil, noResult(name, "it never arrived")
}

func parseResult(name, line string) ([]byte, error) {
	result, checksum, _ := strings.Cut(line, " ")
	fields := strings.Split(result, ",")
	if len(fields) != 3 || !strings.HasPrefix(checksum, fmt.Sprintf("%x", sha256.Sum256([]byte(result)))) {
		return nil, noResult(name, "it arrived damaged")
	}
	code, codeErr := strconv.Atoi(fields[0])
	stdout, outErr := base64.StdEncoding.DecodeString(fields[1])
	stderr, errErr := base64.StdEncoding.DecodeString(fields[2])
	if errors.Join(codeErr, outErr, errErr) != nil {
		return nil, noResult(name, "it is malformed")
	}
	if code != 0 {
		return stdout, &transport.ExitError{Code: code, Stderr: string(bytes.TrimSpace(stderr[max(0, len(stderr)-transport.MaxStderr):]))}
	}
	return stdout, nil
}

func noResult(name, why string) error {
	return fault.Transient(CodeDisconnected, "the result of a command on Sprite "+name+" is unknown: "+why, runAgain)
}
