package rpc

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"
)

// MaxMessage is the length of the longest line that the server reads.
const MaxMessage = 32 << 20

// message is a request, a notification or a reply from the client.
type message struct {
	id      json.RawMessage // nil in a notification
	method  string
	params  map[string]json.RawMessage
	isReply bool
	result  json.RawMessage
	// err is the error of a reply, or what is wrong with any message.
	err *wireError
}

// readMessage returns the next message, passing over empty lines. One that is
// malformed has its err set. The error is only that of the stream.
func readMessage(in *bufio.Reader, limit int) (message, error) {
	for {
		line, whole, err := readLine(in, limit)
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
		switch {
		case !whole:
			return salvage(line, protocolError(codeInvalidRequest, "too_large",
				fmt.Sprintf("the message is longer than %d bytes", limit), "send content in pieces, through a handle")), nil
		case len(line) > 0:
			return parse(line), nil
		case err != nil:
			return message{}, err
		}
	}
}

// readLine consumes a line, and returns at most its first limit bytes.
func readLine(in *bufio.Reader, limit int) (line []byte, whole bool, err error) {
	length := 0
	for {
		piece, err := in.ReadSlice('\n')
		piece = bytes.TrimSuffix(piece, []byte("\n"))
		length += len(piece)
		line = append(line, piece[:min(len(piece), limit-len(line))]...)
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, length <= limit, err
		}
	}
}

func parse(line []byte) message {
	var members map[string]json.RawMessage
	err := json.Unmarshal(line, &members)
	if _, malformed := errors.AsType[*json.SyntaxError](err); malformed || !utf8.Valid(line) {
		return salvage(line, protocolError(codeParse, "bad_json", "the line is not JSON in UTF-8", "send one JSON object a line"))
	}
	if members == nil {
		return message{err: invalidRequest("a message must be one object; there are no batches")}
	}
	m := message{id: members["id"], result: members["result"]}
	m.isReply = members["method"] == nil && (m.result != nil || members["error"] != nil)
	switch {
	case m.id != nil && !validID(m.id):
		m.id, m.err = nil, invalidRequest("an id must be a number or a string")
	case string(members["jsonrpc"]) != `"2.0"`:
		m.err = invalidRequest(`a message must have "jsonrpc": "2.0"`)
	case m.isReply:
		if members["error"] != nil && json.Unmarshal(members["error"], &m.err) != nil {
			m.err = invalidRequest("an error must be an object with a code and a message")
		}
	case json.Unmarshal(members["method"], &m.method) != nil || m.method == "":
		m.err = invalidRequest("a request must name its method")
	case members["params"] != nil && json.Unmarshal(members["params"], &m.params) != nil:
		m.err = protocolError(codeInvalidParams, "usage", "params must be an object", seeDocs)
	}
	return m
}

func validID(id json.RawMessage) bool {
	return utf8.Valid(id) && bytes.ContainsAny(id[:1], `"-0123456789n`)
}

// salvage reads the id of a message that is cut off or malformed further on, so that nobody waits for it for ever.
func salvage(start []byte, problem *wireError) message {
	m := message{err: problem}
	decoder := json.NewDecoder(bytes.NewReader(start[:min(len(start), 1024)]))
	if opening, err := decoder.Token(); err != nil || opening != json.Delim('{') {
		return m
	}
	for {
		key, err := decoder.Token()
		if err != nil || key == json.Delim('}') {
			return m
		}
		m.isReply = m.isReply || key == "result" || key == "error"
		var value json.RawMessage
		if decoder.Decode(&value) != nil {
			return m
		}
		if key == "id" && validID(value) {
			m.id = value
		}
	}
}

// outgoing is a message to the client.
type outgoing struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  any             `json:"params,omitempty"`
	// Result is a pointer, since a result may be null.
	Result *any       `json:"result,omitempty"`
	Error  *wireError `json:"error,omitempty"`
}

func writeMessage(out io.Writer, m outgoing) error {
	m.Version = "2.0"
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(m)
}
