package sqlshape

import "github.com/DataDog/go-sqllexer"

type dialect struct {
	dbms sqllexer.DBMSType
	// fromDriver is for a statement as a program wrote it, with placeholders such as ?, %s, :name and @p1.
	fromDriver bool
}

// OfSystem reads a statement that a program sent to a database, which is named as OpenTelemetry does.
// The shape is empty if that database's values cannot be told from its names.
func OfSystem(system, query string) Shape {
	d := dialect{fromDriver: true}
	switch system {
	case "postgresql", "cockroachdb", "redshift", "aws.redshift", "oracle", "oracle.db", "db2", "ibm.db2", "h2", "h2database", "trino":
		d.dbms = sqllexer.DBMSPostgres
	case "mysql", "mariadb", "tidb", "sqlite", "clickhouse", "spanner", "gcp.spanner", "other_sql": // double quotes may hold a value
		d.dbms = sqllexer.DBMSMySQL
	case "mssql", "microsoft.sql_server":
		d.dbms = sqllexer.DBMSSQLServer
	default:
		return ""
	}
	return d.shape(query)
}
