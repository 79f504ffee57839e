package cli

import (
	"testing"
)

func TestTheCommandToGoOnKeepsEveryFlagButTheToken(t *testing.T) {
	t.Setenv("DSFARM_PREFIX", "team")
	cmd, args, err := newRoot().Find([]string{
		"apply", "-f", "my specs", "-f", "b.yaml", "c.yaml", "--cause", "it's $due", "--token", "hush", "--http-addr", "127.0.0.1:1", "--datacenters", "a,b",
	})
	if err == nil {
		err = cmd.ParseFlags(args)
	}
	if err != nil {
		t.Fatal(err)
	}
	f, err := newFederation(cmd)
	if err != nil {
		t.Fatal(err)
	}
	want := `dsfarm apply c.yaml '--cause=it'\''s $due' '--file=my specs' --file=b.yaml --datacenters=b --http-addr=127.0.0.1:1 --prefix=team  # add your --token`
	if got := f.command([]string{"b"}, ownWords(cmd)...); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestTheGravestExitCodeWins(t *testing.T) {
	err := verdictOf([]*answer{{Datacenter: "a", ExitCode: exitChanges}, {Datacenter: "b"}, {Datacenter: "c", ExitCode: exitFailed}})
	if exitCode(err) != exitFailed || err.Error() != "failed in c; changes in a" {
		t.Errorf("got %d: %v", exitCode(err), err)
	}
}
