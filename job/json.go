package job

import (
	"bytes"
	"encoding/json"
	"time"
)

// plainCluster has Cluster's fields without its methods.
type plainCluster Cluster

// textCluster is a Cluster in JSON, where durations are text.
type textCluster struct {
	*plainCluster
	HeartbeatTimeout Duration `json:"heartbeat_timeout,omitempty"`
	JoinTimeout      Duration `json:"join_timeout,omitempty"`
	ReadTimeout      Duration `json:"read_timeout,omitempty"`
	WaitForHosts     Duration `json:"wait_for_hosts,omitempty"`
}

func (c *Cluster) asText() textCluster {
	return textCluster{
		plainCluster:     (*plainCluster)(c),
		HeartbeatTimeout: Duration(c.HeartbeatTimeout), JoinTimeout: Duration(c.JoinTimeout),
		ReadTimeout: Duration(c.ReadTimeout), WaitForHosts: Duration(c.WaitForHosts),
	}
}

// Duration is a time.Duration that is text in JSON and in job files, such as "90s" or "2h".
type Duration time.Duration

// String returns the text.
func (d Duration) String() string { return time.Duration(d).String() }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}

// MarshalJSON implements json.Marshaler. It writes durations as text, such as "10s".
func (c Cluster) MarshalJSON() ([]byte, error) {
	return json.Marshal(c.asText())
}

// UnmarshalJSON implements json.Unmarshaler. It refuses keys that it does not know.
func (c *Cluster) UnmarshalJSON(data []byte) error {
	text := c.asText()
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&text)
	c.HeartbeatTimeout, c.JoinTimeout = time.Duration(text.HeartbeatTimeout), time.Duration(text.JoinTimeout)
	c.ReadTimeout, c.WaitForHosts = time.Duration(text.ReadTimeout), time.Duration(text.WaitForHosts)
	return err
}
