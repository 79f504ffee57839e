package labels

import (
	"encoding/binary"
	"encoding/json"
	"maps"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"
)

func inUTF16(text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + text)) {
		data = binary.LittleEndian.AppendUint16(data, unit)
	}
	return string(data)
}

var webRack = Set{"role": "web", "rack": "07"}

var readable = map[string]Set{
	`{"role":"web","rack":"07"}`:                            webRack,
	"{\r\n\t\"role\": \"web\",\r\n\t\"rack\": \"07\"\r\n}":  webRack,
	"\uFEFF" + `{"role":"web","rack":"07",} // a=b`:         webRack,
	"/* a=b */" + `{"role":"web","rack":"07"}`:              webRack,
	inUTF16(`{"role":"web","rack":"07"}`):                   webRack,
	"---\n# a=b\nrole: web # front end\nrack: 07\n":         webRack,
	"{role: web, 'rack': 07}":                               webRack,
	"role=web,rack=07":                                      webRack,
	" role = web , rack\t=\u00a007 ,\n":                     webRack,
	"# a: b\r\nrole=web # front, end=1\r\n\r\nrack=07\r\n":  webRack,
	inUTF16("role=web\r\nrack=07\r\n"):                      webRack,
	`"role" = "web", rack='07' # quoted`:                    webRack,
	`{}`:                                                    {},
	"# none\n{ }\n":                                         {},
	`{"":" a=1, b=2 ","é\n":"\ud83d\ude00\/","<<":"null"}`:  {"": " a=1, b=2 ", "é\n": "😀/", "<<": "null"},
	`{"n":1.10,"gpu":true}`:                                 {"n": "1.10", "gpu": "true"},
	"v: 1.10\ngpu: no\nday: 2024-01-02\nhex: 0x10\ne: ''":   {"v": "1.10", "gpu": "no", "day": "2024-01-02", "hex": "0x10", "e": ""},
	"dc: us east\nlang: C#\nurl: http://x/?a=b\nat: 10:30":  {"dc": "us east", "lang": "C#", "url": "http://x/?a=b", "at": "10:30"},
	`dc="a, b=c # d",dir='C:\temp',gpu=,url=http://x:80/y`:  {"dc": "a, b=c # d", "dir": `C:\temp`, "gpu": "", "url": "http://x:80/y"},
	"aws:zone=a\nexample.com/team=Zoë\nRole=A\nrole=b\n...": {"aws:zone": "a", "example.com/team": "Zoë", "Role": "A", "role": "b"},
}

var refused = map[string]string{
	"":                           "write {}",
	" \r\n":                      "write {}",
	"\uFEFF# nothing\n---\n":     "write {}",
	"a\x00=\x001\x00":            "UTF-16 without a byte order mark",
	"null":                       "write {}",
	"web":                        `line 1: "web" is not a label`,
	"role:web":                   "is not a label",
	"- role=web":                 "not a plain key",
	`["role=web"]`:               "found a list",
	`"role=web,az=a"`:            "whole value is in quotes",
	`'{"role":"web"}'`:           "whole value is in quotes",
	`{"a":"1","a":"1"}`:          "repeated",
	`{"a":"1"}{"b":"2"}`:         "second document",
	`{"a":"1"`:                   "ends early",
	"{\"a\":\"\xff\"}":           "UTF-8",
	`{"a":null}`:                 "line 1: a: the label has no value",
	`{"a":{"b":"c"}}`:            "a: found a map",
	`{\"a\": \"b\"}`:             "quotes",
	`{“a”: “b”}`:                 "quotes",
	"{a=1}":                      "needs a colon and a space",
	"{a:1}":                      "needs a colon and a space",
	"a: 1\nb: [x]":               "line 2: b: found a list",
	"a: 1\nb: 2\na: 3":           `line 3: "a" is repeated (first on line 1)`,
	"a: 1\n---\nb: 2":            "second document",
	"a: 1\nb=2":                  "line 2",
	"a: 1\n  b=2":                "second label",
	"a: 1, b=2":                  "second label",
	"a: 1,b:2":                   "second label",
	"a: 1,\nb: 2":                "ends with a separator",
	"a: 1 // one":                "comment",
	"a: web\u00a0":               "invisible",
	"a: 1\n\uFEFFb: 2":           "line 2",
	"a: |\n  web\n":              "line break",
	"a: !web":                    "quotes",
	"a: !!binary d2Vi":           "base64",
	"a=1 b=2":                    `line 1: a: "1 b=2" may be more than one label`,
	"a=1;b=2":                    "more than one label",
	"a=1\tgpu":                   "more than one label",
	"a==1":                       "single =",
	"a=>1":                       "single =",
	"a!=1":                       "not a plain key",
	"a:=1":                       "not a label",
	"=1":                         "not a plain key",
	"export a=1":                 "not a plain key",
	"a=1\n\u200bb=2":             "line 2",
	"role=web,db":                `"db" has no =`,
	"a=1,...":                    "has no =",
	"a=1\n\nb: 2":                `line 3: "b: 2" has no =`,
	"a=1\nb=2,a=1":               `line 2: "a" is repeated (first on line 1)`,
	"a=1\n---\nb=2":              "line 2: a second document",
	`a="1`:                       "not closed",
	`a="1" b="2"`:                "follows the closing quote",
	`a="C:\temp"`:                "backslash",
	"a=“1”":                      "curly",
	"a=1#one":                    "comment",
	"a=[1]":                      "nested",
	"a=1\u200b":                  "invisible",
	"a=1\\\nb=2":                 "backslash",
	strings.Repeat("x", 1<<19+1): "limit of 512 KiB",
}

func TestParseSetReads(t *testing.T) {
	for text, want := range readable {
		if got, err := ParseSet([]byte(text)); err != nil || got == nil || !maps.Equal(got, want) {
			t.Errorf("ParseSet(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestParseSetRefuses(t *testing.T) {
	for text, want := range refused {
		if got, err := ParseSet([]byte(text)); err == nil || got != nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseSet(%q) = %v, %v; want an error with %q", clip(text), got, err, want)
		}
	}
}

func TestAnyJSONObjectOfStringsIsTakenAsItStands(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.MapOf(rapid.String(), rapid.String()).Draw(t, "labels")
		compact, _ := json.Marshal(want)
		indented, _ := json.MarshalIndent(want, "", "\t")
		for _, text := range []string{string(compact), string(indented), inUTF16(string(indented))} {
			if got, err := ParseSet([]byte(text)); err != nil || !maps.Equal(got, Set(want)) {
				t.Fatalf("ParseSet(%q) = %v, %v", text, got, err)
			}
		}
	})
}

func TestSetString(t *testing.T) {
	set := Set{"role": "web", "dc": "a,b=c", "note": "x\n", "gpu": "", "//": "1"}
	if got, want := set.String(), `"//"=1,dc="a,b=c",gpu=,note="x\n",role=web`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzParseSet(f *testing.F) {
	for text := range readable {
		f.Add([]byte(text))
	}
	for text := range refused {
		f.Add([]byte(clip(text)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		set, err := ParseSet(data)
		if (set == nil) != (err != nil) {
			t.Fatalf("got %v and %v", set, err)
		}
		if err != nil {
			return
		}
		if slow, err := parseAnyForm(data); err != nil || !maps.Equal(set, slow) {
			t.Fatalf("the fast path read %v, the full one %v, %v", set, slow, err)
		}
		var standard Set
		if json.Unmarshal(data, &standard) == nil && !maps.Equal(set, standard) {
			t.Fatalf("read %v, but encoding/json reads %v", set, standard)
		}
		if again, err := ParseSet([]byte(set.String())); err == nil && !maps.Equal(set, again) {
			t.Fatalf("%v reads back as %v", set, again)
		}
	})
}

func BenchmarkParseSet(b *testing.B) {
	for name, text := range map[string]string{
		"json":  `{"az":"us-east-1a","memory_gb":"128","os":"linux","rack":"07","role":"web"}`,
		"yaml":  "az: us-east-1a\nmemory_gb: 128\nos: linux\nrack: 07\nrole: web\n",
		"pairs": "az=us-east-1a,memory_gb=128,os=linux,rack=07,role=web",
	} {
		b.Run(name, func(b *testing.B) {
			data := []byte(text)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := ParseSet(data); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
