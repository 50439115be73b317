"""A pipeline as a DAG of passes and analyses, and the stages that follow from it."""
