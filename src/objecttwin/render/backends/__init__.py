"""The back ends' declarations, which import their heavy code only when opened."""
