package fault

import "testing"

func TestSeveralProblemsAreOneErrorThatLocatesTheFirst(t *testing.T) {
	first, second := File("a.csv", "x", "bad x"), File("b.csv", "y", "bad y")
	got := From(All(nil, All(first, second), second, Lost("gone"), Input("bad z")))
	if want := "a.csv: bad x\nalso: b.csv: bad y\nalso: bad z"; got.Error() != want || got.Column != "x" || !IsInput(got) {
		t.Errorf("got %#v, want %q", got, want)
	}
	if err := All(Lost("gone"), first); !IsLost(err) || err.Error() != "gone" {
		t.Errorf("a loss became %v", err)
	}
	if err := All(nil, nil); err != nil {
		t.Errorf("no problems gave %v", err)
	}
}
