package job

import (
	"bytes"
	"encoding/json"
	"time"
)

// plainCluster has Cluster's fields without its methods.
type plainCluster Cluster

// textCluster is a Cluster in JSON, where durations are text such as "10s".
type textCluster struct {
	*plainCluster
	HeartbeatTimeout duration `json:"heartbeat_timeout,omitempty"`
	JoinTimeout      duration `json:"join_timeout,omitempty"`
}

type duration time.Duration

func (d duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

func (d *duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = duration(parsed)
	return err
}

// MarshalJSON implements json.Marshaler. It writes durations as text, such as "10s".
func (c Cluster) MarshalJSON() ([]byte, error) {
	return json.Marshal(textCluster{(*plainCluster)(&c), duration(c.HeartbeatTimeout), duration(c.JoinTimeout)})
}

// UnmarshalJSON implements json.Unmarshaler. It refuses keys that it does not know.
func (c *Cluster) UnmarshalJSON(data []byte) error {
	text := textCluster{(*plainCluster)(c), duration(c.HeartbeatTimeout), duration(c.JoinTimeout)}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&text)
	c.HeartbeatTimeout, c.JoinTimeout = time.Duration(text.HeartbeatTimeout), time.Duration(text.JoinTimeout)
	return err
}
