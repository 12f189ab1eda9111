package host

import "encoding/json"

// Call is a JSON-RPC request to a host, or without an ID a notification.
type Call struct {
	JSONRPC string `json:"jsonrpc"`
	ID      int    `json:"id,omitempty"`
	Method  string `json:"method"`
	Params  any    `json:"params,omitempty"`
}

// NewCall returns a Call.
func NewCall(id int, method string, params any) Call { return Call{"2.0", id, method, params} }

// Message is a JSON-RPC notification from a host, or its reply to a Call.
type Message struct {
	// Method and Params are set in a notification.
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
	// ReplyTo is the ID of the Call that Result or Error answers.
	ReplyTo int             `json:"-"`
	Result  json.RawMessage `json:"result"`
	Error   *rpcError       `json:"error"`
}

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

// Receive decodes a line of JSON-RPC. It gives the zero Message for a line that is something
// else, and for a request, which it refuses: nobody is there to approve or answer anything.
func (s *Session) Receive(line []byte) Message {
	var incoming struct {
		Message
		ID json.RawMessage `json:"id"`
	}
	if json.Unmarshal(line, &incoming) != nil {
		return Message{}
	}
	if incoming.Method != "" && incoming.ID != nil {
		const methodNotFound = -32601
		s.Send(tree{"jsonrpc": "2.0", "id": incoming.ID, "error": rpcError{methodNotFound, "this turn is unattended"}})
		return Message{}
	}
	incoming.ReplyTo = Decode[int](incoming.ID)
	return incoming.Message
}

// Decode reads what it can of a host's JSON. Hosts change their output often, so a field of
// another type is left at zero, like one that is missing.
func Decode[T any](raw []byte) (value T) {
	_ = json.Unmarshal(raw, &value)
	return value
}
