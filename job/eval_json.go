package job

import (
	"encoding/json"
	"math"
)

// MarshalJSON implements json.Marshaler.
func (v MetricValues) MarshalJSON() ([]byte, error) {
	nullable := make(map[string]*float64, len(v))
	for name, value := range v {
		nullable[name] = nil
		if !math.IsNaN(value) && !math.IsInf(value, 0) {
			nullable[name] = &value
		}
	}
	return json.Marshal(nullable)
}

// UnmarshalJSON implements json.Unmarshaler.
func (v *MetricValues) UnmarshalJSON(data []byte) error {
	var nullable map[string]*float64
	if err := json.Unmarshal(data, &nullable); err != nil {
		return err
	}
	*v = make(MetricValues, len(nullable))
	for name, value := range nullable {
		(*v)[name] = math.NaN()
		if value != nil {
			(*v)[name] = *value
		}
	}
	return nil
}

// MarshalJSON implements json.Marshaler.
func (d Difference) MarshalJSON() ([]byte, error) {
	return MetricValues{"value": d.Value, "low": d.Low, "high": d.High}.MarshalJSON()
}

// UnmarshalJSON implements json.Unmarshaler.
func (d *Difference) UnmarshalJSON(data []byte) error {
	var values MetricValues
	err := values.UnmarshalJSON(data)
	*d = Difference{Value: values["value"], Low: values["low"], High: values["high"]}
	return err
}
