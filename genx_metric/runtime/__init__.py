"""Where work runs, and how a stopped run resumes: one executor and one journal."""
