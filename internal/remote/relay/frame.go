package relay

import (
	"bufio"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"io"
)

// Direction is the pair of brackets around the frames that one side sends. The
// two differ, so that a channel's echo never passes for an answer.
type Direction struct{ open, close byte }

// The directions.
var (
	ToRemote = Direction{'{', '}'}
	ToHost   = Direction{'[', ']'}
)

const maxFrameText = 1 << 20

// AppendFrame appends a line of text that holds body and its checksum, in base64.
// It may write to body's spare capacity.
func (d Direction) AppendFrame(dst, body []byte) []byte {
	body = binary.LittleEndian.AppendUint32(body, crc32.ChecksumIEEE(body))
	dst = base64.RawStdEncoding.AppendEncode(append(dst, d.open), body)
	return append(dst, d.close, '\n')
}

// ReadFrame returns the body of the next sound frame, and skips all else. A
// frame may be broken into lines, and frames of the other direction may interrupt it.
func (d Direction) ReadFrame(in *bufio.Reader) ([]byte, error) {
	other := ToHost
	if d == ToHost {
		other = ToRemote
	}
	var text []byte
	inFrame, inOther := false, false
	for {
		c, err := in.ReadByte()
		switch {
		case err != nil:
			return nil, err
		case c == d.open:
			text, inFrame, inOther = text[:0], true, false
		case !inFrame:
		case c == other.open, c == other.close:
			inOther = c == other.open
		case c == d.close:
			if body, ok := decodeFrame(text); ok {
				return body, nil
			}
			inFrame = false
		case !inOther:
			text = append(text, c)
			inFrame = len(text) <= maxFrameText
		}
	}
}

func decodeFrame(text []byte) (body []byte, ok bool) {
	data, err := base64.RawStdEncoding.AppendDecode(nil, text) // It skips line ends.
	if err != nil || len(data) < crc32.Size {
		return nil, false
	}
	body, sum := data[:len(data)-crc32.Size], data[len(data)-crc32.Size:]
	return body, crc32.ChecksumIEEE(body) == binary.LittleEndian.Uint32(sum)
}

func (d Direction) writeFrame(w io.Writer, body []byte) error {
	_, err := w.Write(d.AppendFrame(nil, body))
	return err
}
