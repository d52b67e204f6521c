"""From run records to statistics, tables and figures. Internal: nothing here is a public interface."""
