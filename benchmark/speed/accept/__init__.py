"""`bench speed --accept`: are this machine's numbers right, and is the speed there?"""
