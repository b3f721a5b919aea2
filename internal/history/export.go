package history

import (
	"bytes"
	"encoding/json"
	"fmt"
)

const exportVersion = 1

// export is a run's history as a file that people can keep and read.
type export struct {
	Version int     `json:"saga_history"`
	ID      string  `json:"id"`
	Events  []Event `json:"events"`
}

// Export returns a run's history as JSON.
func Export(id string, events []Event) ([]byte, error) {
	return json.MarshalIndent(export{exportVersion, id, events}, "", "  ")
}

// Import reads what Export wrote.
func Import(data []byte) (id string, events []Event, err error) {
	var e export
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), &e); err != nil {
		return "", nil, fmt.Errorf("not an exported history: %w", err)
	}
	if e.Version != exportVersion {
		return "", nil, fmt.Errorf(`not an exported history that this version reads: "saga_history" is %d, want %d`, e.Version, exportVersion)
	}
	for i := range e.Events {
		if indented := e.Events[i].Payload; indented != nil {
			var stored bytes.Buffer
			_ = json.Compact(&stored, indented) // cannot fail: it has just been parsed
			e.Events[i].Payload = stored.Bytes()
		}
	}
	return e.ID, e.Events, nil
}
