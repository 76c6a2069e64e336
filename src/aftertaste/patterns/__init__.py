"""What any log is asked, beyond the papers: its description, order, lasting taste, and pairs."""
