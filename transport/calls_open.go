package transport

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sow/sow/internal/base/fault"
	"github.com/sow/sow/internal/base/quote"
	"github.com/sow/sow/internal/remote/install"
	"github.com/sow/sow/internal/remote/relay"
)

// firstInline is the input of the first call, which also carries a key, and the scripts of an install.
const firstInline = maxInline - 10<<10

// opening is the first call of a connection: it looks for the agent, and starts the relay if it is there.
type opening struct {
	*callConn
	token string
	first relay.Request

	// What the last try found.
	report   install.Report
	stateDir string
	reply    *relay.Reply
}

// open starts the relay, and installs the agent first if it must.
func (c *callConn) open() (err error) {
	if c.key, err = relay.NewHostKey(); err != nil {
		return err
	}
	time.Sleep(gatherInput)
	o := &opening{callConn: c, token: install.NewToken()}
	c.update(func() {
		// Nothing can be encrypted yet, so only the script goes. Nor is it known yet how slow the calls are.
		o.first = c.newRequest(min(c.scriptSize, firstInline))
		o.first.Key, o.first.Limit, o.first.Stay.For = c.key.Public(), uint32(c.replyLimit), relay.LongStay
		if c.unsent.Len() > 0 {
			o.first.Wait = 0
		}
	})
	err = o.try("")
	if err == nil && !o.report.Installed {
		err = o.install()
	}
	if err != nil {
		if c.life.Err() != nil && c.spool == "" {
			o.abandon()
		}
		return err
	}
	_, err = c.converse(o.first, o.reply)
	return err
}

// script runs commands after locate.sh, in sh whatever the provider's shell is, and with no input.
func (o *opening) script(commands string) string {
	return "sh -c " + quote.Shell(o.installer.Locate(o.token)+commands) + " </dev/null"
}

// try makes the first call. unpack, if given, installs the agent.
func (o *opening) try(unpack string) error {
	commands := `report; say "$d"; [ "$x" ] || exit 0; say "$x"; exec "$x" agent relay start "$d/spool/$k" ` + o.first.Word()
	if unpack != "" {
		commands = `[ "$x" ] || { ` + unpack + "\n}\n" + commands
	}
	var refusal error
	err := o.retry(o.life, func(int) error {
		exit, output, err := o.runOnce(o.life, o.script(commands), 0)
		if err != nil {
			return err
		}
		if refusal = o.read(output); errors.Is(refusal, io.EOF) {
			return unexpected(exit, output)
		}
		if refusal == nil && o.report.Installed && o.reply == nil && len(output) < 2*minReplyLimit {
			_, said, _ := strings.Cut(output, o.agent+"\n")
			return unexpected(exit, said)
		}
		return nil
	})
	return cmp.Or(err, refusal)
}

// read takes in what the first call printed. It returns io.EOF if that is not all there.
func (o *opening) read(output string) (err error) {
	reports := install.NewReports(strings.NewReader(output+"\n"), o.token)
	if o.report, err = reports.Next(); err != nil {
		return err
	}
	if o.stateDir, err = readPath(reports); err != nil || !o.report.Installed {
		return err
	}
	if o.agent, err = readPath(reports); err != nil {
		return err
	}
	o.spool = o.stateDir + "/spool/" + o.token
	if reply, err := relay.ParseReply(output); err == nil {
		o.reply = &reply
	}
	return nil
}

func readPath(reports *install.Reports) (string, error) {
	line, err := reports.Line()
	if err == nil && !path.IsAbs(line) {
		return "", install.Garbled()
	}
	return line, err
}

// install sends the agent in files, and makes the first call again.
func (o *opening) install() error {
	upload, err := o.installer.Upload(o.life, o.report)
	if err != nil {
		return err
	}
	const parts = `cat "$a/.$k"-*`
	if o.canPut {
		if o.put(o.part(0), upload.Data) == nil {
			if err := o.try(upload.Unpack(parts)); !fault.Is(err, install.CodeUpload) {
				return err
			}
		}
		o.update(func() { o.canPut = false })
	}
	if err := o.sendParts(upload.Data); err != nil {
		return err
	}
	err = o.try(upload.Unpack(parts+" | base64 -d", "base64"))
	if fault.Is(err, install.CodeUpload) {
		upload.Rejected()
	}
	return err
}

// part names a piece of the agent, as unpack.sh expects.
func (o *opening) part(n int) string {
	return fmt.Sprintf("%s/agents/.%s-%04d", o.stateDir, o.token, n)
}

// sendParts has calls write data in base64, side by side.
func (o *opening) sendParts(data []byte) error {
	group, ctx := errgroup.WithContext(o.life)
	group.SetLimit(o.sandbox.MaxCalls)
	for n, piece := range slices.Collect(slices.Chunk(data, maxInline)) {
		// A file that a put left there may be another user's.
		script := fmt.Sprintf("rm -f %[1]s; printf %%s %[2]s 2>&1 >%[1]s",
			quote.Shell(o.part(n)), base64.StdEncoding.EncodeToString(piece))
		group.Go(func() error {
			return o.retry(ctx, func(int) error {
				exit, output, err := o.runOnce(ctx, script, 0)
				if err == nil && exit != 0 {
					return unexpected(exit, output)
				}
				return err
			})
		})
	}
	err := group.Wait()
	if err != nil && o.life.Err() == nil {
		o.abandon()
	}
	return err
}

// abandon removes what an unfinished opening may have left: pieces of the agent, or a relay.
func (o *opening) abandon() {
	o.lastWords(o.script(`rm -f "$a/.$k"-*; [ -z "$x" ] || "$x" agent relay call "$d/spool/$k" ` + abortRequest.Word()))
}
