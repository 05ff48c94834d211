module github.com/thwonk-host/thwonk/cmd/peerbench

go 1.26.0

require github.com/thwonk-host/thwonk v0.0.0

replace github.com/thwonk-host/thwonk => ../..
