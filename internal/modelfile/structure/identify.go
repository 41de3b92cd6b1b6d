package structure

import (
	"errors"
	"regexp"
)

// otherFormats are files that are mistaken for a model. A pattern is matched against the first bytes, each as one character.
var otherFormats = []struct{ pattern, message string }{
	{
		// Most have no magic number, but 136 bytes of parameters and then two names, each after a 64-bit length.
		`^(binf|bs64|CONFIG-offset:|.{136}.\x00{7}[a-z]+:[a-z_]+.\x00{7}(gbtree|gblinear|dart))`,
		`it is in XGBoost's old binary format, which version 3.1 dropped; ` +
			`convert it with XGBoost 3.0 or older: xgboost.Booster(model_file=FILE).save_model("model.ubj")`,
	},
	{
		`^(\x80[\x02-\x05]|c(copy_reg|copyreg|xgboost\.\w+)\n)`,
		`it is a Python pickle or joblib file; ` +
			`convert it where it was made, with the same XGBoost: joblib.load(FILE).save_model("model.ubj")`,
	},
	{
		// gzip, zlib, bzip2, xz, lzma, lz4, zstd and zip.
		`^(\x1f\x8b|x[\x01\x5e\x9c\xda]|BZh|\xfd7zXZ|\]\x00\x00|\x04"M\x18|\(\xb5/\xfd|PK\x03\x04)`,
		`it is compressed; unpack it, or if it is a pickle from joblib, convert it: joblib.load(FILE).save_model("model.ubj")`,
	},
	{
		`^(booster\[0\]:|0:(\[|leaf=)|bias:\s|\[?\s*\{\s*"(nodeid|bias)")`,
		"it is a dump from dump_model(), which XGBoost cannot load; save the model with save_model()",
	},
	{`^(tree\r?\nversion=|\{\s*"name":\s*"tree")`, "it is a LightGBM model, not an XGBoost model"},
	{`^CBM1`, "it is a CatBoost model, not an XGBoost model"},
	{`^version https://git-lfs`, "it is a Git LFS pointer; fetch the model with git lfs pull"},
	{`^(\xef\xbb\xbf|\xff\xfe|\s+)\{`, "it starts with a byte order mark or white space, which XGBoost cannot read; remove that"},
}

// identify says what a file is that does not hold a whole model. m is what could be read of it.
func identify(file []byte, m *model) error {
	if m.isSnapshot {
		return errors.New("it is a memory snapshot of a booster, as in a pickle; " +
			"restore it with the XGBoost that made it, and save the model with save_model()")
	}
	var head []rune
	for _, b := range file[:min(len(file), 256)] {
		head = append(head, rune(b))
	}
	for _, format := range otherFormats {
		if regexp.MustCompile("(?s)" + format.pattern).MatchString(string(head)) {
			return errors.New(format.message)
		}
	}
	return errors.New("it is not an XGBoost model in JSON or UBJSON, or it is cut short")
}
