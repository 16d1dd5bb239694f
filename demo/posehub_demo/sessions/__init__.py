"""What the server keeps for each user: uploads, uploaded galleries, cached results and jobs."""
