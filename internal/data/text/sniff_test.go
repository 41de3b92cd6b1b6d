package text

import "testing"

func TestRowNamesOfRAreAnIndex(t *testing.T) {
	want := [][]any{{0.5, "a b", true}, {nil, "c", false}, {2.0, "c", true}}
	for name, text := range map[string]string{
		"the defaults":      "\"x\" \"s\" \"y\"\n\"1\" 0.5 \"a b\" TRUE\n\"2\" NA \"c\" FALSE\n\"3\" 2 \"c\" TRUE\n",
		"without row names": "\"x\" \"s\" \"y\"\n0.5 \"a b\" TRUE\nNA \"c\" FALSE\n2 \"c\" TRUE\n",
		"commas":            "\"x\",\"s\",\"y\"\n\"Fiat\",0.5,\"a b\",TRUE\n\"Ford\",NA,\"c\",FALSE\n\"Kia\",2,\"c\",TRUE\n",
		"tabs, no quotes":   "x\ts\ty\n7\t0.5\ta b\tTRUE\n3\tNA\tc\tFALSE\n9\t2\tc\tTRUE\n",
	} {
		t.Run(name, func(t *testing.T) {
			frame := open(t, defaults, text)
			expectEqual(t, activeNames(frame), []string{"x", "s", "y"})
			expectRows(t, readAll(t, frame[0], "x", "s", "y"), want)
		})
	}
}

func TestAShortHeaderThatRDidNotWriteIsRefused(t *testing.T) {
	for _, text := range []string{"id,x\n1,5,0\n2,6,1\n", "a\tx\n0.5\t5\t0\n1.5\t6\t1\n", "a\tx\n1\t5\t0\n1\t6\t1\n"} {
		expectInputError(t, objection(defaults, text), "row names")
	}
}

func TestWhatRWritesWithoutQuotesOrCannotBeReadIsToldApart(t *testing.T) {
	expectRows(t, readAll(t, open(t, defaults, "x z y\n1 2.5 a\n4 5 b\n")[0], "z"), [][]any{{2.5}, {5.0}})
	for _, row := range []string{`"1" 1 "5\" disk"`, `"1" 1 2024-01-01 10:00:00`} {
		expectInputError(t, objection(defaults, "\"x\" \"s\"\n"+row+"\n"), "write.csv")
	}
}

func TestSpacesWithinOneColumnSeparateNothing(t *testing.T) {
	expectRows(t, readAll(t, open(t, defaults, "home town\nNew York\nSan Jose\n")[0], "home town"), [][]any{{"New York"}, {"San Jose"}})
}
