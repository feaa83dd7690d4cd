package crash

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"strconv"
	"strings"
)

// The test binary is also the --rsh of every link, steered by these variables.
const (
	// upLimit and downLimit are how many bytes get to the remote, and back.
	upLimit, downLimit = "RELAY_UP", "RELAY_DOWN"
	// stallAtLimit makes the link go silent there. Otherwise it ends, with exit code 0.
	stallAtLimit = "RELAY_STALL"
	// countsFile names a file for the numbers of bytes that crossed.
	countsFile = "RELAY_COUNTS"
)

func relay(command []string) int {
	cmd := exec.Command("sh", "-c", strings.Join(command, " "))
	cmd.Stderr = os.Stderr
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	carry := func(to io.Writer, from io.Reader, variable string) int64 {
		limit, _ := strconv.ParseInt(os.Getenv(variable), 10, 64)
		n, _ := io.Copy(to, io.LimitReader(from, cmp.Or(limit, math.MaxInt64)))
		if limit > 0 && n == limit {
			if os.Getenv(stallAtLimit) == "" {
				os.Exit(0)
			}
			// The agent must not learn that the client has gone.
			_, _ = io.Copy(io.Discard, from)
			_, _ = cmd.Process.Wait()
			os.Exit(0)
		}
		return n
	}
	sent := make(chan int64, 1)
	go func() {
		sent <- carry(in, os.Stdin, upLimit)
		_ = in.Close()
	}()
	received := carry(os.Stdout, out, downLimit)
	if path := os.Getenv(countsFile); path != "" {
		_ = os.WriteFile(path, fmt.Appendln(nil, <-sent, received), 0o644)
	}
	return 0
}
