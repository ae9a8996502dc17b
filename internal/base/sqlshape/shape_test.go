package sqlshape

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/keyheat/keyheat/internal/testkit/property"
)

func TestShapes(t *testing.T) {
	columns := strings.Repeat(`"users"."name", `, 9)
	for query, want := range map[string]string{
		"SELECT *\n\tFROM t /* app:x */ WHERE a = 'it''s' AND b > -1.5e3 -- why\r\n;": "SELECT * FROM t WHERE a = $1 AND b > $2",
		`select "t"."a b", t.* from eu.t where ok = true and id = $7`:                 `select "t"."a b", t.* from eu.t where ok = $1 and id = $2`,
		"SELECT E'a\\n', U&'\\0041', x'1F', $q$ ' $q$, $$a$$":                         "SELECT $1, $2, $3, $4, $5",
		"SELECT a FROM t WHERE id IN (1, 2, 3) OR id = ANY (ARRAY['a'::text])":        "SELECT a FROM t WHERE id IN (…) OR id = ANY (ARRAY[…])",
		"SELECT a FROM t WHERE id IN (1, 2,":                                          "SELECT a FROM t WHERE id IN (…)",
		"INSERT INTO t (a, b) VALUES (1, NULL), (2, 'b'), (3, 'c":                     "INSERT INTO t (a, b) VALUES (…)",
		"INSERT INTO t VALUES (1, now()), (2, now()) RETURNING id":                    "INSERT INTO t VALUES ($1, now()) RETURNING id",
		"SELECT " + columns + "id FROM users WHERE id = 1":                            "SELECT … FROM users WHERE id = $1",
		"BEGIN; SET app.user = alice; UPDATE t SET a = 1; UPDATE t SET a = 2":         "BEGIN; SET; UPDATE t SET a = $1",
		"ALTER TABLE accounts ADD COLUMN note text DEFAULT 'none'":                    "ALTER TABLE accounts ADD COLUMN note text DEFAULT $1",
		`ALTER ROLE alice PASSWORD "hunter2"`:                                         "ALTER",
		"DO $$ BEGIN PERFORM 1; END $$":                                               "DO",
		"autovacuum: VACUUM public.t":                                                 "autovacuum: VACUUM public.t",
		`SELECT a FROM t WHERE b = 'c\' AND d = 'e'`:                                  "SELECT a FROM t WHERE b = …",
		"SELECT a /* b /* c */ d */ FROM t":                                           "SELECT a …",
		"SELECT a FROM t WHERE b ?":                                                   "SELECT a FROM t WHERE b ?…",
		"UPDATE t SET a=a-1, b=(b)+2, c = -3":                                         "UPDATE t SET a=a-$1, b=(b)+$2, c = $3",
		"hunter2":                                                                     "",
		"<insufficient privilege>":                                                    "",
	} {
		if got := Of(query).String(); got != want {
			t.Errorf("%q has the shape %q, want %q", query, got, want)
		}
	}
}

// No name in a generated statement has these, and each value and comment does.
const secretLetter, secretDigit = "z", "9"

// anySecret is a value or a comment that PostgreSQL reads as one, with text in it that could mislead a lexer.
func anySecret(t *rapid.T, standardStrings bool) string {
	pieces := []string{"zz", " zz ", "99", "'", `"`, `\`, "$", "$$", "$a$", "--", "/*", "*/", "\n", "\r", ";", "; SELECT zz", "é", "\xff", "😀"}
	text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 6).Draw(t, "text"), "") + "zz"
	doubled := strings.ReplaceAll(text, "'", "''")
	escaped := strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(text)
	plain := doubled
	if !standardStrings {
		plain = escaped
	}
	inComment := strings.NewReplacer("*", "", "/", "").Replace(text)
	oneLine := strings.NewReplacer("\n", "", "\r", "").Replace(text)
	return rapid.SampledFrom([]string{
		"'" + plain + "'", `'zz` + map[bool]string{true: `\'`, false: `\\'`}[standardStrings], " E'" + escaped + "'", " e'" + doubled[len(doubled)-2:] + "'\n'" + escaped + "'",
		" U&'" + doubled + "'", " $tag$" + text + "$tag$", " $é😀$" + text + "$é😀$", " $$" + strings.ReplaceAll(text, "$", "") + "$$",
		" 99", "-99", "/99", " 0.99e-99", " .99", " 0x99", " 099", " 9_999", "@99", "#99",
		"/*" + inComment + "*/", "/* /*" + inComment + "*/ " + inComment + "*/", "--" + oneLine + "\n", "--" + oneLine + "\r",
	}).Draw(t, "secret")
}

func TestNoValueIsInAShape(t *testing.T) {
	starts := []string{"SELECT ", "UPDATE t SET a =", "INSERT INTO t VALUES (", "ALTER ROLE r PASSWORD ", "SET a = zz ", `CREATE USER r PASSWORD "zz" `, "zz ", ""}
	syntax := []string{" ", " a", " t.a", " a$$b", " a$c$", " é", " 😀$$", ` "it's"`, ` "a"."--"`, ` a."$$"`, ` a"b"`, "=", "||", "::", "*", ",", "(", ")", "[", "]", " AND ", "?", "; SELECT "}
	property.Check(t, func(t *rapid.T) {
		query, standardStrings := rapid.SampledFrom(starts).Draw(t, "start"), rapid.Bool().Draw(t, "standard_conforming_strings")
		if strings.HasPrefix(query, "S") && rapid.Bool().Draw(t, "long") {
			query += strings.Repeat("a + ", 48)
		}
		for range rapid.IntRange(1, 8).Draw(t, "parts") {
			// The comma keeps a name that ends in e from becoming the prefix of a string.
			query += anySecret(t, standardStrings) + "," + rapid.SampledFrom(syntax).Draw(t, "syntax")
		}
		for cut := range len(query) + 1 {
			got := Of(query[:cut]).String()
			unnumbered := strings.NewReplacer("$9", "", "$19", "").Replace(got)
			if strings.ContainsAny(unnumbered, secretLetter+secretDigit+value) || !utf8.ValidString(got) ||
				utf8.RuneCountInString(got) > maxShapeRunes || strings.TrimRight(got, ":/#|?}") != got {
				t.Fatalf("%q has the shape %q", query[:cut], got)
			}
		}
	})
}

func TestShapesOfOtherSystems(t *testing.T) {
	for _, c := range [][3]string{
		{"postgresql", "SELECT a FROM t WHERE b = %s AND c IN (%(c1)s, %(c2)s) AND d = :d::text", "SELECT a FROM t WHERE b = $1 AND c IN (…) AND d = $2::text"},
		{"mysql", "SELECT `t`.`a` FROM `t` WHERE b = \"zz\" AND c IN (?, ?) # zz", "SELECT `t`.`a` FROM `t` WHERE b = $1 AND c IN (…)"},
		{"mysql", `SELECT a FROM t WHERE b = "z\" zz" AND c = 1`, "SELECT a FROM t WHERE b = …"},
		{"mysql", "SELECT a--'z\nzz'", "SELECT a…"},
		{"sqlite", `REPLACE INTO t VALUES ("zz")`, "REPLACE INTO t VALUES (…)"},
		{"sqlite", `SELECT "t"."a" FROM "t" WHERE "t"."b" = "zz" OR c IS DISTINCT FROM "zz"`, `SELECT "t"."a" FROM "t" WHERE "t"."b" = $1 OR c IS DISTINCT FROM $2`},
		{"clickhouse", "INSERT INTO t FORMAT CSV zz,zz; SELECT zz", "INSERT INTO t FORMAT …"},
		{"microsoft.sql_server", "SELECT [a] FROM [dbo].[t] WHERE b = @p1 AND c = N'zz'", "SELECT [a] FROM [dbo].[t] WHERE b = $1 AND c = $2"},
		{"mssql", `SELECT "t"."a" FROM "t" WHERE "t"."b" = "zz" OR c = "it's zz"`, `SELECT "t"."a" FROM "t" WHERE "t"."b" = $1 OR c = $2`},
		{"oracle.db", "SELECT a FROM t WHERE b = :1 AND c = q'[z' zz]'", "SELECT a FROM t WHERE b = $1 AND c = q…"},
		{"cassandra", "SELECT a FROM t WHERE id = deadbeef-dead-beef-dead-beefdeadbeef", ""},
	} {
		if got := OfSystem(c[0], c[1]).String(); got != c[2] {
			t.Errorf("to %s, %q has the shape %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestNoValueIsInAShapeOfMySQL(t *testing.T) {
	checkQuotedValues(t, "mysql", []string{"", "a=", "_utf8", "`it's`=", "@a=", "?+", "a--"}, func(t *rapid.T, text, quote string) string {
		escape := rapid.SampledFrom([]string{quote, `\`}).Draw(t, "escape")
		return strings.NewReplacer(`\`, `\\`, quote, escape+quote).Replace(text)
	})
}

func TestNoValueIsInAShapeOfSQLServer(t *testing.T) {
	checkQuotedValues(t, "mssql", []string{"", "a=", "N", "[a]=", "@a=", `"t"."a"=`, "a LIKE "}, func(_ *rapid.T, text, quote string) string {
		return strings.ReplaceAll(text, quote, quote+quote)
	})
}

// checkQuotedValues puts hostile text in either kind of quotes, and cuts the statement anywhere.
func checkQuotedValues(t *testing.T, system string, before []string, escaped func(t *rapid.T, text, quote string) string) {
	pieces := rapid.SampledFrom([]string{"zz", " zz ", "'", `"`, "`", `\`, "$$", "--", "#", "/*", "*/", "\n", ";", "; SELECT zz", "."})
	property.Check(t, func(t *rapid.T) {
		query := "SELECT "
		for range rapid.IntRange(1, 5).Draw(t, "values") {
			text, quote := strings.Join(rapid.SliceOfN(pieces, 0, 6).Draw(t, "text"), ""), rapid.SampledFrom([]string{"'", `"`}).Draw(t, "quote")
			query += rapid.SampledFrom(before).Draw(t, "before") + quote + escaped(t, text, quote) + "zz" + quote + ", "
		}
		for cut := range len(query) + 1 {
			if got := OfSystem(system, query[:cut]).String(); strings.Contains(got, secretLetter) {
				t.Fatalf("%q has the shape %q", query[:cut], got)
			}
		}
	})
}
